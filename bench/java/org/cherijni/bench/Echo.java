package org.cherijni.bench;

import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.ChannelInboundHandlerAdapter;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.MultiThreadIoEventLoopGroup;
import io.netty.channel.epoll.EpollIoHandler;
import io.netty.channel.epoll.EpollServerSocketChannel;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.net.StandardSocketOptions;
import java.nio.ByteBuffer;
import java.nio.channels.SocketChannel;
import java.util.concurrent.TimeUnit;
import org.openjdk.jmh.annotations.Benchmark;
import org.openjdk.jmh.annotations.Param;
import org.openjdk.jmh.annotations.Scope;
import org.openjdk.jmh.annotations.Setup;
import org.openjdk.jmh.annotations.State;
import org.openjdk.jmh.annotations.TearDown;

/**
 * An echo server on Netty's epoll transport, with one event loop. Each of the benchmark's threads is a client on the
 * JDK's own sockets. {@code size} is the bytes in one message.
 */
@State(Scope.Benchmark)
public class Echo {
  @Param("1024") public int size;
  private EventLoopGroup loops;
  private SocketAddress address;

  @ChannelHandler.Sharable
  private static final class Handler extends ChannelInboundHandlerAdapter {
    @Override
    public void channelRead(ChannelHandlerContext context, Object message) {
      context.writeAndFlush(message);
    }
  }

  /** One connection. */
  @State(Scope.Thread)
  public static class Client {
    private SocketChannel channel;
    private ByteBuffer message;
    private long count;

    @Setup
    public void connect(Echo server) throws IOException {
      channel = SocketChannel.open(server.address).setOption(StandardSocketOptions.TCP_NODELAY, true);
      message = ByteBuffer.allocateDirect(server.size);
    }

    @TearDown
    public void close() throws IOException {
      channel.close();
    }
  }

  @Setup
  public void start() throws InterruptedException {
    loops = new MultiThreadIoEventLoopGroup(1, EpollIoHandler.newFactory());
    address = new ServerBootstrap()
                  .group(loops)
                  .channel(EpollServerSocketChannel.class)
                  .childOption(ChannelOption.TCP_NODELAY, true)
                  .childHandler(new Handler())
                  .bind(new InetSocketAddress("127.0.0.1", 0))
                  .sync()
                  .channel()
                  .localAddress();
  }

  @TearDown
  public void stop() throws InterruptedException {
    loops.shutdownGracefully(0, 1, TimeUnit.SECONDS).sync();
  }

  @Benchmark
  public void roundTrip(Client client) throws IOException {
    ByteBuffer message = client.message;
    client.channel.write(message.clear().putLong(0, ++client.count));
    for (message.clear().putLong(0, 0); message.hasRemaining();) {
      if (client.channel.read(message) < 0) {
        throw new IOException("the server closed the connection");
      }
    }
    if (message.getLong(0) != client.count) {
      throw new IOException("the server sent back another message");
    }
  }
}
