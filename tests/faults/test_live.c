/* Live sources and transmitters, with each call failing in turn. */
#include "tests/faults/rig.h"
#include "tests/support/net.h"

static bool open_live(struct rig *rig, size_t inputs, weir_error *error)
{
    weir_live_options options = weir_live_defaults();
    options.buffer_size = 1 << 20;
    options.filter = "greater 50";
    return weir_source_open_live(&rig->source, (const char *const[]){"0", "1"}, inputs, &options,
                                 error);
}

static bool record_live(struct rig *rig, weir_error *error)
{
    return open_live(rig, 1, error) ||
           weir_output_open_with(&rig->output, rig->variant, &(weir_output_options){.live = true},
                                 error) ||
           rig_dedup_to_capture(rig, WEIR_FORMAT_PCAPNG, error);
}

static bool count_bytes(struct rig *rig, weir_error *error)
{
    if (weir_engine_run(rig->engine, rig->source, NULL, error))
        return true;
    note_result(&(uint64_t){weir_engine_counter(rig->engine, WEIR_BYTES_IN)}, sizeof(uint64_t));
    return false;
}

static bool count_two_live_inputs(struct rig *rig, weir_error *error)
{
    return open_live(rig, 2, error) || count_bytes(rig, error);
}

static bool transmit(struct rig *rig, weir_error *error)
{
    if (open_live(rig, 1, error) || weir_transmitter_open(&rig->transmitter, rig->source, "1",
                                                          &(weir_transmit_options){0}, error))
        return true;
    const weir_sink sink = weir_transmitter_sink(rig->transmitter);
    return weir_engine_forward(rig->engine, rig->source, &sink, error);
}

static bool send_file(struct rig *rig, uint64_t *sent, weir_error *error)
{
    weir_source *file = NULL;
    weir_transmitter *transmitter = NULL;
    bool has_failed =
        weir_source_open_file(&file, "../small.pcap", NULL, error) ||
        weir_transmitter_open(&transmitter, file, "near", &(weir_transmit_options){0}, error);
    if (!has_failed) {
        const weir_sink sink = weir_transmitter_sink(transmitter);
        has_failed = weir_engine_forward(rig->engine, file, &sink, error);
        *sent = weir_transmitter_count(transmitter, WEIR_PACKETS_SENT);
    }
    weir_transmitter_close(transmitter);
    weir_source_close(file);
    return has_failed;
}

static bool cross_veth(struct rig *rig, weir_error *error)
{
    weir_live_options options = weir_live_defaults();
    options.buffer_size = 1 << 20;
    uint64_t sent = 0;
    if (weir_source_open_live(&rig->source, (const char *const[]){"far"}, 1, &options, error) ||
        send_file(rig, &sent, error))
        return true;
    weir_source_set_limit(rig->source, sent);
    return count_bytes(rig, error);
}

static void through_libpcap(void **state)
{
    (void)state;
    net_enter();
    net_add_pair("near", "far", 1500);
    try_script(&(void *){&(struct rig_script){.has_failed = cross_veth}});
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        SCRIPT(record_live, "out", NULL),
        SCRIPT(count_two_live_inputs, "", NULL),
        SCRIPT(transmit, "", NULL),
        cmocka_unit_test(through_libpcap),
    };
    cmocka_set_test_filter(argc > 1 ? argv[1] : NULL);
    return cmocka_run_group_tests(tests, make_inputs, NULL);
}
