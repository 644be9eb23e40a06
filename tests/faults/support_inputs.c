/* The files and the network that scenarios read. */
#include <ctype.h>
#include <stdlib.h>

#include "tests/faults/injector.h"
#include "tests/faults/trials.h"
#include "tests/support/captures.h"
#include "tests/support/compress.h"
#include "tests/support/fake_inlet.h"

static weir_error error;

static weir_output *open_output(const char *name)
{
    weir_output *output;
    assert_ok(weir_output_open(&output, scratch_path(name).text, NULL, &error), &error);
    return output;
}

static void generate(const char *name, uint64_t packets)
{
    weir_trace_options options = weir_trace_defaults();
    options.packets = packets;
    options.flows = 4;
    options.duplicates = options.repeats = 0.2;
    weir_output *output = open_output(name);
    assert_ok(weir_generate(&options, output, &(weir_trace_totals){0}, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
}

static void convert(weir_engine *engine, const char *path)
{
    weir_source *source;
    weir_writer *writer;
    weir_output *output = open_output("in.pcapng");
    assert_ok(weir_source_open_file(&source, path, NULL, &error), &error);
    assert_ok(
        weir_writer_open(&writer, source, output, WEIR_FORMAT_PCAPNG, WEIR_SELECT_KEPT, &error),
        &error);
    const weir_sink sink = weir_writer_sink(writer);
    assert_ok(weir_engine_forward(engine, source, &sink, &error), &error);
    assert_ok(weir_writer_close(writer, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    weir_source_close(source);
}

static void encode(weir_engine *engine, const char *path)
{
    weir_source *source;
    weir_output *output = open_output("in.weir");
    assert_ok(weir_source_open_bytes(&source, path, WEIR_BYTES_CAPTURE, &error), &error);
    assert_ok(weir_engine_encode(engine, NULL, source, output, &error), &error);
    assert_ok(weir_output_close(output, true, &error), &error);
    weir_source_close(source);
}

static void compress_each_way(const char *path)
{
    static const char *const files[][2] = {{"gzip", "in.pcap.gz"},
                                           {"zstd", "in.pcap.zst"},
                                           {"lz4", "in.pcap.lz4"},
                                           {"xz", "in.pcap.xz"},
                                           {"bzip2", "in.pcap.bz2"}};
    struct bytes plain = read_file(path);
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        struct bytes packed = compress_as(files[i][0], plain.data, plain.size);
        scratch_file(files[i][1], packed.data, packed.size);
        free(packed.data);
    }
    free(plain.data);
}

int make_inputs(void **state)
{
    (void)state;
    generate("in.pcap", 40);
    generate("small.pcap", 6);
    const struct path path = scratch_path("in.pcap");
    compress_each_way(path.text);
    weir_engine *engine;
    assert_ok(weir_engine_create(&engine, &error), &error);
    assert_ok(weir_engine_set(engine, WEIR_BACKEND, WEIR_BACKEND_CPU, &error), &error);
    convert(engine, path.text);
    encode(engine, path.text);
    weir_engine_destroy(engine);

    fake_inlets_reset();
    for (size_t i = 0; i < FAKE_INLETS; i++) {
        fake_inlets[i].end = RECEIVED_LAST;
        fake_inlets[i].queues[0].first_time = (int64_t)i + 1;
        fake_offer(&fake_inlets[i].queues[0], LIVE_PACKETS);
    }
    return 0;
}

static weir_status open_inlet(struct inlet **inlet, const char *name,
                              const weir_live_options *options, weir_error *failure)
{
    if (fake_driver.open_inlet(inlet, name, options, failure))
        return failure->status;
    (*inlet)->link_type = ETHERNET;
    return WEIR_OK;
}

static uint32_t note_frames(struct outlet *outlet, const weir_packet *packets, uint32_t count,
                            enum refusal *refusal, // NOLINT(readability-non-const-parameter)
                            weir_error *failure)
{
    (void)outlet, (void)refusal, (void)failure;
    for (uint32_t i = 0; i < count; i++)
        note_result(packets[i].data, packets[i].length);
    return count;
}

static void close_outlet(struct outlet *outlet)
{
    free(outlet);
}

static weir_status open_outlet(struct outlet **outlet, const char *name, struct inlets inlets,
                               const weir_dpdk_options *dpdk, weir_error *failure)
{
    (void)inlets, (void)dpdk;
    static const struct outlet_ops ops = {.send = note_frames, .close = close_outlet};
    *outlet = malloc(sizeof **outlet);
    if (!*outlet)
        return weir_fail_errno(failure, "cannot open %s", name);
    **outlet = (struct outlet){.ops = &ops, .link_type = ETHERNET};
    return WEIR_OK;
}

WRAPPER(weir_status, driver_for, const char **name, const struct driver **driver,
        weir_error *failure)
{
    if (!isdigit(**name))
        return real_driver_for(name, driver, failure);
    static const struct driver fake = {.open_inlet = open_inlet, .open_outlet = open_outlet};
    *driver = &fake;
    return WEIR_OK;
}
