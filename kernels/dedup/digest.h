/* The keyed hash of a packet's key. Any two different keys, chosen without knowledge of the secret,
 * get the same digest with probability at most 2^-64.
 *
 * It is NH (Black, Halevi, Krawczyk, Krovetz and Rogaway, "UMAC", 1999) on 64-bit words: the sum,
 * modulo 2^128, of (m[2i] + s[2i]) * (m[2i+1] + s[2i+1]). For two messages of one length, the sums
 * differ by any given value with probability at most 2^-64. Each part of a key has its own words of
 * the secret, and the head holds the other parts' lengths. So if heads differ the bound holds
 * through the head, and otherwise through any part that differs. */
#ifndef KERNELS_DEDUP_DIGEST_H
#define KERNELS_DEDUP_DIGEST_H

#include <stdint.h>
#include <string.h>

#include <weir/packets.h>

#include "kernels/portable.h"

__extension__ typedef unsigned __int128 wide_word;

enum {
    PAIR_BYTES = 16,
    KEY_HEAD_WORDS = 4,
    KEY_MAX_NOTES = 64,
    KEY_MAX_LEAD = 2048,
    KEY_CHUNK = 64 << 10,
};

/* Random throughout. */
struct secret {
    uint64_t head[KEY_HEAD_WORDS];
    uint64_t body[(KEY_CHUNK + PAIR_BYTES) / 8];
    uint64_t notes[KEY_MAX_NOTES];
    uint64_t addresses[4];
    uint64_t lead[KEY_MAX_LEAD / 8];
    wide_word chunks[WEIR_MAX_RECORD / KEY_CHUNK][4];
};

struct key_part {
    const uint8_t *bytes;
    uint32_t size;
};

struct key {
    uint64_t head[KEY_HEAD_WORDS];
    struct key_part notes; /* as much of the point as must be equal */
    struct key_part lead;  /* what comes before an ignored checksum */
    struct key_part body;
    const uint8_t *long_addresses; /* IPv6's two, or NULL */
};

/* A GPU gives one key to several threads, and adds up their sums. */
struct share {
    uint32_t index, count;
};

PORTABLE uint64_t load_word(const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

/* One-to-one, and every bit moves the high ones. */
PORTABLE uint64_t stir(uint64_t word)
{
    return (word ^ word >> 32) * UINT64_C(0x9e3779b97f4a7c15);
}

/* Adds a word to an unkeyed hash. The product's high half keeps a change in one word from being
 * undone by a like change in the next. */
PORTABLE uint64_t blend(uint64_t hash, uint64_t word)
{
    const wide_word product =
        (wide_word)(hash ^ word ^ UINT64_C(0x5851f42d4c957f2d)) * UINT64_C(0x9e3779b97f4a7c15);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

PORTABLE_INLINE wide_word hash_pair(const void *pair, const uint64_t *secret)
{
    return (wide_word)(load_word(pair) + secret[0]) *
           (load_word((const uint8_t *)pair + 8) + secret[1]);
}

/* Reads nothing outside the part: the last pair overlaps the one before it. */
PORTABLE_INLINE wide_word hash_part(struct key_part part, const uint64_t *secret,
                                    struct share share)
{
    if (part.size == 0)
        return 0;
    if (part.size < PAIR_BYTES) {
        uint8_t padded[PAIR_BYTES] = {0};
        memcpy(padded, part.bytes, part.size);
        return share.index == 0 ? hash_pair(padded, secret) : 0;
    }
    const size_t last = (part.size - 1) / PAIR_BYTES;
    wide_word sum = 0;
    if (share.index == 0)
        sum = hash_pair(part.bytes + part.size - PAIR_BYTES, secret + 2 * last);
    UNROLLED_ON_HOST
    for (size_t pair = share.index; pair < last; pair += share.count)
        sum += hash_pair(part.bytes + pair * PAIR_BYTES, secret + 2 * pair);
    return sum;
}

/* Chunks must share the secret. Each is hashed twice, the second time with the secret moved on by a
 * pair, which squares the bound. The words of those sums are then weighted by random 128-bit
 * numbers, which adds 2^-65. */
PORTABLE_RARE wide_word hash_long_body(struct key_part body, const struct secret *secret,
                                       struct share share)
{
    const struct share alone = {0, 1};
    wide_word sum = 0;
    for (uint32_t i = share.index; i * KEY_CHUNK < body.size; i += share.count) {
        const uint32_t left = body.size - i * KEY_CHUNK;
        const struct key_part chunk = {body.bytes + (size_t)i * KEY_CHUNK,
                                       left < KEY_CHUNK ? left : (uint32_t)KEY_CHUNK};
        for (size_t word = 0; word < 4; word += 2) {
            const wide_word pass = hash_part(chunk, secret->body + word, alone);
            sum += secret->chunks[i][word] * (uint64_t)pass +
                   secret->chunks[i][word + 1] * (uint64_t)(pass >> 64);
        }
    }
    return sum;
}

PORTABLE_INLINE wide_word hash_key(const struct key *key, const struct secret *secret,
                                   struct share share)
{
    wide_word sum = key->body.size <= KEY_CHUNK ? hash_part(key->body, secret->body, share)
                                                : hash_long_body(key->body, secret, share);
    sum += hash_part(key->notes, secret->notes, share) + hash_part(key->lead, secret->lead, share);
    if (share.index == 0)
        sum += hash_pair(key->head, secret->head) + hash_pair(key->head + 2, secret->head + 2);
    return sum;
}

/* One-to-one. Keys in a regular pattern have sums in one too, which could crowd a table. */
PORTABLE void finish_digest(uint64_t *digest, wide_word sum)
{
    digest[1] = (uint64_t)(sum >> 64);
    digest[0] = stir((uint64_t)sum + stir(digest[1]));
}

#endif
