/* Captures built packet by packet, with a known answer for each figure. */
#include <netinet/in.h>
#include <string.h>

#include "tests/support/analyses.h"
#include "tests/support/judge.h"

enum {
    PACKET = WEIR_LINK_USUAL_GROWTH,
    REFERENCE = WEIR_LINK_REFERENCE_COST,
    FIRST = WEIR_LINK_FIRST_REFERENCE_COST,
};

static uint8_t noise[2 << 20];
static struct script script;
static struct analyzer analyzer;

static int start(void **state)
{
    const struct way *way = *state;
    random_fill(&(uint64_t){1}, noise, sizeof noise);
    /* With anchors this dense, every repeat here has one. */
    analyzer = (struct analyzer){way->backend, .options.select_bits = 4};
    return 0;
}

static int stop(void **state)
{
    (void)state;
    analyzer_close(&analyzer);
    built_capture_free(&script.capture);
    script = (struct script){0};
    return 0;
}

static void add_udp(const uint8_t *payload, uint32_t size)
{
    script_add(&script, (struct scripted){payload, size, .protocol = IPPROTO_UDP});
}

static const weir_analysis_report *analyze_script(void **state)
{
    way_of(state);
    return analyze_file(&analyzer, script_save(&script));
}

static void no_packets_give_zeros(void **state)
{
    const weir_analysis_report *report = analyze_script(state);
    assert_memory_equal(&report->total, &(weir_tally){0}, sizeof report->total);
    assert_int_equal(report->bin_count + report->service_count + report->length_count, 0);
}

static void mirrored_frames_count_without_their_wrapping(void **state)
{
    enum { SIZE = 500, GRE = 4, IP = GRE + 14, TCP = IP + 20, PAYLOAD = TCP + 20 };
    uint8_t erspan[PAYLOAD + SIZE] = {[2] = 0x88,
                                      0xbe,
                                      [GRE + 12] = 0x08,
                                      [IP] = 0x45,
                                      0,
                                      (SIZE + 40) >> 8,
                                      (SIZE + 40) & 0xff,
                                      [IP + 9] = IPPROTO_TCP,
                                      [TCP] = 0xc0,
                                      0,
                                      0,
                                      80,
                                      [TCP + 12] = 0x50};
    memcpy(erspan + PAYLOAD, noise, SIZE);
    for (uint8_t id = 1; id <= 2; id++) {
        erspan[IP + 5] = id;
        script_add(&script, (struct scripted){erspan, sizeof erspan, .protocol = IPPROTO_GRE});
    }
    const weir_analysis_report *report = analyze_script(state);
    assert_int_equal(report->total.payload_bytes, 2 * SIZE);
    assert_int_equal(report->total.redundant_retransmitted_bytes, SIZE);
    assert_string_equal(report->services[0].name, "tcp/80");
}

static void copies_of_random_data_are_only_duplicates(void **state)
{
    for (uint32_t i = 0; i < 100; i++)
        script_add(&script,
                   (struct scripted){noise + 1000 * (size_t)i, 1000, 1000 * i, .copies = 2});
    const weir_tally expected = {300,
                                 300 * 1054,
                                 200,
                                 200 * 1054,
                                 100000,
                                 .overhead_bytes = 100 * PACKET,
                                 .net_saved_bytes = -100 * PACKET};
    assert_memory_equal(&analyze_script(state)->total, &expected, sizeof expected);
}

static void keeps_three_kinds_of_repeat_apart(void **state)
{
    script_add(&script, (struct scripted){noise, 1000, .copies = 1});
    script_add(&script, (struct scripted){noise + 5000, 700, .to = 443});
    script_add(&script, (struct scripted){noise + 600, 1000, .sequence = 600});
    script_add(&script, (struct scripted){noise + 5000, 700, .to = 8080});
    const weir_analysis_report *report = analyze_script(state);
    const int64_t overhead = 4 * PACKET + 2 * (REFERENCE + FIRST);
    const weir_tally expected = {
        5,        4400 + 5 * TCP4_HEADERS, 1, 1054, 3400, 1, 400, 1100, 400, 700,
        overhead, 1100 - overhead};
    assert_memory_equal(&report->total, &expected, sizeof expected);

    assert_int_equal(report->service_count, 3);
    assert_string_equal(report->services[0].name, "tcp/80");
    assert_int_equal(report->services[0].tally.duplicate_packets, 1);
    assert_int_equal(report->services[0].tally.redundant_retransmitted_bytes, 400);
    assert_int_equal(report->services[1].tally.redundant_bytes, 0);
    assert_int_equal(report->services[2].tally.other_repeated_bytes, 700);

    assert_int_equal(report->bin_count, 4);
    assert_int_equal(report->first_bin_time, SCRIPT_START);
    assert_int_equal(report->bins[0].duplicate_bytes, 1054);
    assert_int_equal(report->bins[2].retransmitted_bytes, 400);
    assert_int_equal(report->bins[3].redundant_bytes, 700);
}

static void splits_a_match_where_a_retransmission_ends(void **state)
{
    add_udp(noise, 3000);
    script_add(&script, (struct scripted){noise + 10000, 500, .sequence = 500});
    script_add(&script, (struct scripted){noise + 20000, 300, .sequence = 2000});
    script_add(&script, (struct scripted){noise, .size = 3000});
    const weir_analysis_report *report = analyze_script(state);
    assert_int_equal(report->matches, 1);
    assert_int_equal(report->total.redundant_retransmitted_bytes, 800);
    assert_int_equal(report->total.other_repeated_bytes, 2200);
}

static void cuts_matches_at_packet_borders(void **state)
{
    static const uint32_t sizes[] = {1024, 16, 31, 32, 1023, 2048};
    add_udp(noise, 5000);
    uint32_t at = 0;
    for (size_t i = 0; i < COUNT_OF(sizes); at += sizes[i++])
        add_udp(noise + at, sizes[i]);
    /* The match runs on into this one, but not far enough to count. */
    memcpy(noise + 9000, noise + at, 15);
    add_udp(noise + 9000, 500);

    const weir_analysis_report *report = analyze_script(state);
    static const uint64_t matches[] = {2, 1, 0, 0, 0, 1, 1, 1};
    assert_int_equal(report->length_count, COUNT_OF(matches));
    for (size_t i = 0; i < COUNT_OF(matches); i++)
        assert_int_equal(report->lengths[i].matches, matches[i]);
    assert_int_equal(report->total.redundant_bytes, at);
    assert_int_equal(report->total.overhead_bytes, 8 * PACKET + 6 * (REFERENCE + FIRST));
}

static void small_payloads_side_by_side_are_no_match(void **state)
{
    for (uint32_t i = 0; i < 2000; i++)
        add_udp(noise + 15 * (size_t)(i % 100), 15);
    add_udp(noise, 1500);
    assert_int_equal(analyze_script(state)->total.redundant_bytes, 0);
}

static void a_match_across_batches_is_one(void **state)
{
    analyzer.batch_size = 4096;
    add_udp(noise, 700000);
    add_udp(noise, 700000);
    const weir_analysis_report *report = analyze_script(state);
    assert_int_equal(report->matches, 1);
    assert_int_equal(report->total.redundant_bytes, 700000);
}

static void a_cache_holds_payload_alone(void **state)
{
    /* One packet repeats what lies 64 KiB of payload back, and then what lies further. */
    analyzer.options.cache = 300000;
    add_udp(noise + 100000, 1000);
    add_udp(noise + 200000, 140000);
    add_udp(noise, 1000);
    for (uint32_t i = 0; i < 2000; i++)
        add_udp(NULL, 0);
    add_udp(noise + 400000, 65536 - 1000 - 600);
    memcpy(noise + 600000, noise + 100400, 600);
    memcpy(noise + 600600, noise, 1000);
    add_udp(noise + 600000, 1600);

    const weir_analysis_report *report = analyze_script(state);
    const int64_t near = 1000 - REFERENCE - FIRST - 2005 * PACKET;
    const weir_cache_savings expected[] = {{65536, 1000, near},
                                           {131072, 1000, near},
                                           {262144, 1600, near + 600 - REFERENCE},
                                           {300000, 1600, near + 600 - REFERENCE}};
    assert_int_equal(report->cache_count, COUNT_OF(expected));
    assert_memory_equal(report->caches, expected, sizeof expected);
}

static void names_the_service(void **state)
{
    static const struct {
        struct scripted packet;
        const char *name;
    } cases[] = {
        {{.from = 443, .to = 50000}, "tcp/443"},
        {{.from = 50000, .to = 443, .is_ipv6 = true}, "tcp/443"},
        {{.from = 1100, .to = 8080}, "tcp/8080"},
        {{.from = 8080, .to = 3306}, "tcp/3306"},
        {{.from = 20, .to = 8080}, "tcp/20"},
        {{.from = 65535, .to = 65535, .protocol = IPPROTO_UDP}, "udp/65535"},
        {{.size = 8, .protocol = IPPROTO_ICMP}, "icmp"},
        {{.size = 8, .protocol = 255}, "ip/255"},
        {{.cut = 17}, "tcp"},
        {{.cut = 21}, "other"},
        {{.fragment = 100}, "other"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        script_add(&script, cases[i].packet);
        assert_string_equal(analyze_script(state)->services[0].name, cases[i].name);
    }
}

static void counts_each_interface(void **state)
{
    static const uint16_t numbers[] = {7, 0, 7, 299, 255};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        script_add(&script, (struct scripted){noise, 500, .interface = numbers[i]});
    const weir_analysis_report *report = analyze_script(state);
    assert_int_equal(report->interface_count, 3);
    assert_int_equal(report->interfaces[1].interface, 7);
    assert_int_equal(report->interfaces[1].tally.retransmitted_bytes, 500);
    assert_int_equal(report->interfaces[2].interface, WEIR_ANALYSIS_INTERFACES - 1);
    assert_int_equal(report->interfaces[2].tally.packets, 2);
}

static void leaves_out_what_the_filter_rejects(void **state)
{
    analyzer.filter = "tcp";
    add_udp(noise, 1000);
    script_add(&script, (struct scripted){noise, .size = 1000});
    const weir_analysis_report *report = analyze_script(state);
    assert_int_equal(report->total.bytes, 1054);
    assert_int_equal(report->total.redundant_bytes, 0);
}

#define ON(name, test, backend)                                                                    \
    {                                                                                              \
        name, test, start, stop, &(struct way)                                                     \
        {                                                                                          \
            BY_ENGINE, backend, NULL                                                               \
        }                                                                                          \
    }
#define ON_BOTH(test) ON(#test, test, WEIR_BACKEND_CPU), ON("cuda_" #test, test, WEIR_BACKEND_CUDA)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        ON_BOTH(no_packets_give_zeros),
        ON_BOTH(mirrored_frames_count_without_their_wrapping),
        ON_BOTH(copies_of_random_data_are_only_duplicates),
        ON_BOTH(keeps_three_kinds_of_repeat_apart),
        ON_BOTH(splits_a_match_where_a_retransmission_ends),
        ON_BOTH(cuts_matches_at_packet_borders),
        ON_BOTH(small_payloads_side_by_side_are_no_match),
        ON_BOTH(a_match_across_batches_is_one),
        ON_BOTH(a_cache_holds_payload_alone),
        ON_BOTH(names_the_service),
        ON_BOTH(counts_each_interface),
        ON_BOTH(leaves_out_what_the_filter_rejects),
    };
    return run_chosen_tests(tests, argc, argv);
}
