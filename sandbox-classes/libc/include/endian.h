#ifndef _CHERI_JNI_ENDIAN_H
#define _CHERI_JNI_ENDIAN_H

#include <machine/endian.h>

#define __LITTLE_ENDIAN 1234
#define __BIG_ENDIAN 4321
#define __PDP_ENDIAN 3412
#define __BYTE_ORDER __LITTLE_ENDIAN

#define htobe16(value) __builtin_bswap16(value)
#define htobe32(value) __builtin_bswap32(value)
#define htobe64(value) __builtin_bswap64(value)
#define be16toh(value) __builtin_bswap16(value)
#define be32toh(value) __builtin_bswap32(value)
#define be64toh(value) __builtin_bswap64(value)
#define htole16(value) ((__uint16_t)(value))
#define htole32(value) ((__uint32_t)(value))
#define htole64(value) ((__uint64_t)(value))
#define le16toh(value) ((__uint16_t)(value))
#define le32toh(value) ((__uint32_t)(value))
#define le64toh(value) ((__uint64_t)(value))

#endif
