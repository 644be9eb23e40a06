#include "tests/extension/support.h"

#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/captures.h"
#include "tests/support/judge.h"

enum { ETHERNET_SIZE = 14, IP_AND_UDP = 28, MAX_PAYLOAD = 700, MAX_TRAILER = 3 };

static void put_16(uint8_t *at, size_t value)
{
    at[0] = (uint8_t)(value >> 8);
    at[1] = (uint8_t)value;
}

/* One in eight is raw IP, and one in three goes to port 53. */
static void add_original(struct sample *sample, uint64_t *seed, bool has_zero_payload)
{
    const size_t i = sample->count;
    const uint32_t link = i % 8 == 7 ? 0 : ETHERNET_SIZE;
    const uint32_t payload = random_between(seed, 0, MAX_PAYLOAD);
    const weir_span span = {link + IP_AND_UDP, link + IP_AND_UDP + payload};
    const uint32_t length = span.end + (link ? random_between(seed, 0, MAX_TRAILER) : 0);
    uint8_t *frame = sample->memory + sample->size;
    uint8_t *ip = frame + link;
    if (link)
        put_16(ip - 2, 0x0800);
    memcpy(ip, (uint8_t[]){0x45, [8] = 64, 17, [12] = 10, 0, 0, (uint8_t)(i % 13), 10, 0, 1, 1},
           20);
    put_16(ip + 2, IP_AND_UDP + payload);
    put_16(ip + 4, i % UINT16_MAX + 1);
    put_16(ip + 20, 40000);
    put_16(ip + 22, i % 3 == 0 ? 53 : 9);
    put_16(ip + 24, 8 + payload);
    if (!has_zero_payload)
        random_fill(seed, frame + span.begin, payload);
    sample->packets[i] = (weir_packet){
        .length = length, .wire_length = length + 4, .link_type = link ? ETHERNET : RAW_IP};
    sample->payloads[i] = span;
}

static void add_copy(struct sample *sample, size_t original)
{
    const weir_packet packet = sample->packets[original];
    memcpy(sample->memory + sample->size, packet.data, packet.length);
    sample->packets[sample->count] = packet;
    sample->payloads[sample->count] = sample->payloads[original];
}

struct sample sample_make(uint64_t seed, size_t count, bool has_zero_payloads)
{
    struct sample sample = {
        .packets = calloc(count, sizeof *sample.packets),
        .payloads = calloc(count, sizeof *sample.payloads),
        .memory = calloc(count, ETHERNET_SIZE + IP_AND_UDP + MAX_PAYLOAD + MAX_TRAILER),
    };
    for (; sample.count < count; sample.count++) {
        if (sample.count > 20 && random_between(&seed, 0, 4) == 0)
            add_copy(&sample, sample.count - random_between(&seed, 1, 20));
        else
            add_original(&sample, &seed, has_zero_payloads);
        weir_packet *packet = &sample.packets[sample.count];
        packet->data = sample.memory + sample.size;
        packet->time = SECOND + (int64_t)sample.count * 1001;
        packet->interface = (uint16_t)(1000 * random_between(&seed, 0, INTERFACES - 1));
        packet->direction = (uint8_t)random_between(&seed, 0, WEIR_OUTBOUND);
        sample.size += packet->length;
    }
    return sample;
}

void sample_free(struct sample *sample)
{
    free(sample->packets);
    free(sample->payloads);
    free(sample->memory);
}

static weir_status read_sample(void *context, uint64_t first, weir_packet *packets, size_t room,
                               size_t *count, weir_error *error)
{
    (void)error;
    memcpy(packets, ((const struct sample *)context)->packets + first, room * sizeof *packets);
    *count = room;
    return WEIR_OK;
}

weir_feed sample_feed(const struct sample *sample, bool lends)
{
    return (weir_feed){.context = (void *)sample,
                       .read = read_sample,
                       .packets = sample->count,
                       .bytes = sample->size,
                       .memory = lends ? sample->memory : NULL,
                       .memory_size = lends ? sample->size : 0};
}

weir_source *open_feed(weir_feed feed)
{
    weir_source *source;
    weir_error error;
    assert_ok(weir_source_open_feed(&source, &feed, &error), &error);
    return source;
}

struct target target_of(void **state)
{
    const struct target *target = *state;
    if (target->backend == WEIR_BACKEND_CUDA || target->backend == WEIR_BACKEND_HYBRID)
        way_of(&(void *){&(struct way){.backend = WEIR_BACKEND_CUDA}});
    return *target;
}

weir_engine *engine_for(struct target target, uint64_t batch_size, uint64_t *seed)
{
    weir_engine *engine;
    weir_error error;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BACKEND, target.backend, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BATCH_SIZE, batch_size, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_THREADS, random_between(seed, 1, 6), &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_STREAMS, random_between(seed, 1, 3), &error), &error);
    if (target.openings > 0)
        assert_ok(
            weir_engine_set_gpus(engine, (uint32_t[WEIR_MAX_GPUS]){0}, target.openings, &error),
            &error);
    return engine;
}

int run_self(const char *argument)
{
    const char *const arguments[] = {"/proc/self/exe", argument, NULL};
    pid_t child = 0;
    int status = -1;
    assert_int_equal(
        posix_spawn(&child, arguments[0], NULL, NULL, (char *const *)arguments, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}
