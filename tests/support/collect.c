#include "tests/support/collect.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/device/cpu.h"
#include "tests/support/lone_device.h"

static void keep_packets(struct collection *collection, const weir_packets *packets)
{
    collection->was_out_of_order |= packets->first_number != collection->keep.size + 1;
    bytes_append(&collection->keep, packets->keep, packets->count);
    for (uint32_t i = 0; i < packets->count; i++) {
        struct packet_facts facts = {
            packets->time[i],
            packets->length[i],
            packets->wire_length[i],
            checksum_of(packets->data + packets->offset[i], packets->length[i]),
            packets->interface[i],
            packets->link_type[i],
        };
        bytes_append(&collection->packets, &facts, sizeof facts);
    }
}

static size_t number_hits(void *context, const weir_results *results, void *out)
{
    (void)context;
    for (size_t i = 0; i < results->hit_count; i++) {
        weir_hit hit = results->hits[i];
        ((struct numbered_hit *)out)[i] = (struct numbered_hit){
            results->packets->first_number + hit.packet, hit.offset, hit.fingerprint};
    }
    return results->hit_count * sizeof(struct numbered_hit);
}

/* This runs on the engine's threads, where an assertion cannot. */
static weir_status deliver(void *context, const weir_results *results, const void *rendered,
                           size_t rendered_size, weir_error *error)
{
    (void)error;
    struct collection *collection = context;
    if (results->part == 0)
        keep_packets(collection, results->packets);
    if (results->part >= collection->most_parts)
        collection->most_parts = results->part + 1;
    bytes_append(&collection->hits, rendered, rendered_size);
    return WEIR_OK;
}

weir_sink collecting_sink(struct collection *collection)
{
    return (weir_sink){collection, deliver, number_hits, sizeof(struct numbered_hit)};
}

static void run(struct collection *collection, weir_source *source, struct collect_options options)
{
    struct counters counters = {0};
    const weir_sink sink = collecting_sink(collection);
    const struct job job = {source, .sink = &sink, .counters = &counters,
                            .threads = options.threads, .batch_size = options.batch_size};
    if (options.limit)
        weir_source_set_limit(source, *options.limit);
    const weir_stage stage =
        options.only_counts ? weir_fingerprint_count_stage() : weir_fingerprint_stage();
    collection->status = run_on_lone_device(options.device, stage, job, &collection->error);
    for (size_t i = 0; i < COUNTERS; i++)
        collection->counter[i] = counter_get(&counters, (weir_counter)i);
}

struct collection collect(const char *path, struct collect_options options)
{
    struct collection collection = {0};
    weir_source *source;
    collection.status = weir_source_open_file(&source, path, options.filter, &collection.error);
    if (collection.status != WEIR_OK)
        return collection;

    struct rabin rabin;
    struct device *scalar = NULL;
    if (!options.device) {
        weir_error error;
        rabin_init(&rabin, &(struct rabin_settings){RABIN_DEFAULT_POLYNOMIAL, 32, 8, 0, false});
        assert_ok(cpu_open(&scalar, &rabin, rabin_variant(0), &error), &error);
        options.device = scalar;
    }
    run(&collection, source, options);
    if (scalar)
        scalar->ops->close(scalar);
    weir_source_close(source);
    assert_false(collection.was_out_of_order);
    if (collection.status != WEIR_ERROR_DEVICE)
        assert_int_equal(collection.counter[WEIR_PACKETS_IN], collection.keep.size);
    return collection;
}

void collection_free(struct collection *collection)
{
    free(collection->packets.data);
    free(collection->keep.data);
    free(collection->hits.data);
}

struct collect_options random_shape(uint64_t *seed)
{
    uint32_t scale = 64U << random_between(seed, 0, 14);
    return (struct collect_options){
        .threads = random_between(seed, 1, 5),
        .batch_size = random_between(seed, scale, 2 * scale),
    };
}

void assert_bytes_equal(struct bytes a, struct bytes b)
{
    assert_int_equal(a.size, b.size);
    assert_true(a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

void assert_first_packets(const struct collection *collection, const struct built_capture *capture,
                          size_t count)
{
    assert_true(count <= built_count(capture));
    assert_bytes_equal(
        collection->packets,
        (struct bytes){.data = capture->packets.data, .size = count * sizeof(struct packet_facts)});
}
