// What `cheri-jni doctor` runs in each kind of sandbox. All but the first give null, or what failed.
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <jni.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define TRY(step, has_worked)    \
  if (!(has_worked)) {           \
    return failure(env, (step)); \
  }

static jstring failure(JNIEnv* env, const char* step) {
  char message[200];
  snprintf(message, sizeof message, "it could not %s: %s", step, strerror(errno));
  return (*env)->NewStringUTF(env, message);
}

static bool arrives(int to, int from) {
  char byte = 0;
  return write(to, "x", 1) == 1 && read(from, &byte, 1) == 1 && byte == 'x';
}

JNIEXPORT jint JNICALL Java_Probe_first(JNIEnv* env, jclass type, jintArray values) {
  (void)type;
  jint* volatile elements = values == NULL ? NULL : (*env)->GetIntArrayElements(env, values, NULL);
  const jint first = elements[0];  // Crashes on purpose if there is no array.
  (*env)->ReleaseIntArrayElements(env, values, elements, JNI_ABORT);
  return first;
}

JNIEXPORT jstring JNICALL Java_Probe_readFiles(JNIEnv* env, jclass type) {
  (void)type;
  char byte = 0;
  TRY("read a granted file", access("probe.c", R_OK) == 0 && read(open("probe.c", O_RDONLY), &byte, 1) == 1)
  TRY("be kept from another file", open("Probe.class", O_RDONLY) < 0 && errno == EACCES)
  return NULL;
}

JNIEXPORT jstring JNICALL Java_Probe_writeFile(JNIEnv* env, jclass type, jstring name) {
  (void)type;
  const char* path = (*env)->GetStringUTFChars(env, name, NULL);
  const int file = open(path, O_WRONLY | O_CREAT, 0600);
  TRY("write a granted file", file >= 0 && arrives(file, open(path, O_RDONLY)) && unlink(path) == 0)
  (*env)->ReleaseStringUTFChars(env, name, path);
  return NULL;
}

JNIEXPORT jstring JNICALL Java_Probe_useNetwork(JNIEnv* env, jclass type) {
  (void)type;
  struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  struct sockaddr* address = (struct sockaddr*)&place;
  socklen_t size = sizeof place;
  const int server = socket(AF_INET, SOCK_STREAM, 0);
  TRY("listen on loopback",
      bind(server, address, size) == 0 && listen(server, 1) == 0 && getsockname(server, address, &size) == 0)
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  TRY("connect on loopback", connect(client, address, size) == 0)
  TRY("send on loopback", arrives(client, accept(server, NULL, NULL)))
  return NULL;
}
