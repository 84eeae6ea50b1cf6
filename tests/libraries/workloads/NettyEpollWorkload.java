package workloads;

import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.buffer.ByteBuf;
import io.netty.buffer.ByteBufAllocator;
import io.netty.buffer.PooledByteBufAllocator;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.epoll.Epoll;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import io.netty.channel.epoll.EpollSocketChannel;
import java.net.InetSocketAddress;
import java.util.Random;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import java.util.zip.CRC32;

/** Echoes a megabyte between a server and a client on Netty's epoll transport, in pooled direct buffers. */
public class NettyEpollWorkload {
  static final int CHUNK = 16384, CHUNKS = 64;

  public static void main(String[] args) throws Exception {
    Epoll.ensureAvailability();
    System.out.println("epoll " + Epoll.isAvailable());
    ByteBufAllocator pool = PooledByteBufAllocator.DEFAULT;
    EventLoopGroup group = new MultiThreadIoEventLoopGroup(2, EpollIoHandler.newFactory());
    try {
      Channel server = new ServerBootstrap()
                           .group(group)
                           .channel(EpollServerSocketChannel.class)
                           .childOption(ChannelOption.ALLOCATOR, pool)
                           .childHandler(new ChannelInboundHandlerAdapter() {
                             @Override
                             public void channelRead(ChannelHandlerContext context, Object message) {
                               context.writeAndFlush(message);
                             }
                           })
                           .bind(new InetSocketAddress("127.0.0.1", 0))
                           .sync()
                           .channel();
      CompletableFuture<Long> echoed = new CompletableFuture<>();
      Channel client = new Bootstrap()
                           .group(group)
                           .channel(EpollSocketChannel.class)
                           .option(ChannelOption.ALLOCATOR, pool)
                           .option(ChannelOption.TCP_NODELAY, true)
                           .handler(new SimpleChannelInboundHandler<ByteBuf>() {
                             final CRC32 crc = new CRC32();
                             int received;

                             @Override
                             protected void channelRead0(ChannelHandlerContext context, ByteBuf bytes) {
                               received += bytes.readableBytes();
                               crc.update(bytes.nioBuffer());
                               if (received == CHUNK * CHUNKS) {
                                 echoed.complete(crc.getValue());
                               }
                             }

                             @Override
                             public void exceptionCaught(ChannelHandlerContext context, Throwable cause) {
                               echoed.completeExceptionally(cause);
                             }
                           })
                           .connect(server.localAddress())
                           .sync()
                           .channel();
      System.out.println("nodelay " + client.config().getOption(ChannelOption.TCP_NODELAY));
      CRC32 sent = new CRC32();
      Random random = new Random(1);
      byte[] chunk = new byte[CHUNK];
      for (int i = 1; i <= CHUNKS; i++) {
        random.nextBytes(chunk);
        sent.update(chunk);
        client.write(pool.directBuffer(CHUNK).writeBytes(chunk));
        if (i % 4 == 0) {
          client.flush();
        } // Several buffers in a flush make a gathering write.
      }
      System.out.println("sent " + sent.getValue() + " echoed " + echoed.get(8, TimeUnit.SECONDS));
      client.close().sync();
      server.close().sync();
    } finally {
      System.out.println("stopped " + group.shutdownGracefully(0, 1, TimeUnit.SECONDS).await(2, TimeUnit.SECONDS));
    }
  }
}
