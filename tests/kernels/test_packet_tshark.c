/*
 * The header parser against tshark. With only the parser's protocols enabled, tshark hands
 * whatever follows them to its "data" dissector, whose position and size are the payload's.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels/packet/payload.h"
#include "tests/support/check.h"
#include "tests/support/frames.h"

#define PARSED_PROTOCOLS                                                                           \
    "frame|eth|ethertype|vlan|ieee8021ad|llc|mpls|pppoes|ppp|ppp_hdlc|sll|raw|null|radiotap|"      \
    "wlan_radio|wlan|ip|ipv6|ipv6[.].*|ah|tcp|udp|data"

/* IP-in-IP would reach the enabled IP dissectors, so it is sent to a disabled one. */
#define TSHARK_OPTIONS                                                                             \
    "-n -o ip.defragment:false -o ipv6.defragment:false -o wlan.defragment:false "                 \
    "-o tcp.desegment_tcp_streams:false -o tcp.analyze_sequence_numbers:false "                    \
    "-o tcp.calculate_timestamps:false -o ip.tso_support:true -o ipv6.tso_support:true "           \
    "-d ip.proto==4,gre -d ip.proto==41,gre -T json -x -j frame"

enum { UNKNOWN_LINK_TYPE = 147 };

/* What tshark says of one packet. */
struct dissection {
    struct bytes frame;
    uint16_t link_type;
    bool is_packet; /* tshark also lists pcapng's custom blocks */
    bool has_pppoe, has_data;
    uint32_t ipv4_position; /* zero without IPv4 */
    struct span data;
    /* The last layer before the data. */
    char header_name[32];
    struct span header;
};

struct tshark {
    FILE *output;
    char *line;
    size_t line_capacity;
    struct dissection packet;
};

/* tshark reports link types in a numbering of its own. */
static uint16_t link_type_of_encapsulation(unsigned long encapsulation)
{
    static const struct {
        uint16_t encapsulation, link_type;
    } known[] = {{1, 1},    {4, 9},     {7, 101},   {15, 0},    {20, 105}, {23, 127},
                 {25, 113}, {129, 228}, {130, 229}, {174, 108}, {210, 276}};
    for (size_t i = 0; i < COUNT_OF(known); i++)
        if (known[i].encapsulation == encapsulation)
            return known[i].link_type;
    return UNKNOWN_LINK_TYPE;
}

static void require_tshark(void)
{
    if (system("{ command -v tshark && command -v mergecap; } >/dev/null") != 0)
        skip_because("tshark or mergecap is not installed");
}

/* The scratch folder serves as tshark's configuration, which also shuts out the user's own. */
static struct tshark tshark_open(const struct path *capture)
{
    char command[2048];
    snprintf(command, sizeof command,
             "export WIRESHARK_CONFIG_DIR='%s'; "
             "tshark -G protocols 2>/dev/null | cut -f3 | grep -vxE '" PARSED_PROTOCOLS "' "
             ">\"$WIRESHARK_CONFIG_DIR/disabled_protos\" && tshark -r '%s' " TSHARK_OPTIONS,
             scratch_path("").text, capture->text);
    struct tshark tshark = {.output = popen(command, "r")};
    assert_non_null(tshark.output);
    return tshark;
}

/* The next line without its indent; empty once the output has ended. */
static const char *next_line(struct tshark *tshark)
{
    if (getline(&tshark->line, &tshark->line_capacity, tshark->output) < 0)
        return "";
    return tshark->line + strspn(tshark->line, " ");
}

static void read_frame(struct tshark *tshark)
{
    for (const char *hex = next_line(tshark) + 1; *hex && *hex != '"'; hex += 2) {
        char digits[] = {hex[0], hex[1], 0};
        assert_int_equal(strspn(digits, "0123456789abcdef"), 2);
        uint8_t byte = (uint8_t)strtoul(digits, NULL, 16);
        bytes_append(&tshark->packet.frame, &byte, 1);
    }
}

/* A layer is an array of its bytes, position and size, one to a line. */
static struct span read_span(struct tshark *tshark)
{
    next_line(tshark);
    uint32_t position = (uint32_t)strtoul(next_line(tshark), NULL, 10);
    uint32_t size = (uint32_t)strtoul(next_line(tshark), NULL, 10);
    return (struct span){position, position + size};
}

static void read_layer(struct tshark *tshark, const char *name)
{
    struct dissection *packet = &tshark->packet;
    if (strcmp(name, "frame_raw") == 0) {
        read_frame(tshark);
    } else if (strcmp(name, "data_raw") == 0) {
        packet->has_data = true;
        packet->data = read_span(tshark);
    } else {
        snprintf(packet->header_name, sizeof packet->header_name, "%s", name);
        packet->header = read_span(tshark);
        packet->has_pppoe |= strcmp(name, "pppoes_raw") == 0;
        if (strcmp(name, "ip_raw") == 0)
            packet->ipv4_position = packet->header.begin;
    }
}

/* Reads line by line, since the JSON is large and repeats keys for repeated layers. */
static bool read_record(struct tshark *tshark)
{
    static const char encapsulation[] = "\"frame.encap_type\": \"";
    struct dissection *packet = &tshark->packet;
    *packet = (struct dissection){.frame = packet->frame};
    packet->frame.size = 0;
    for (const char *line; *(line = next_line(tshark));) {
        size_t depth = (size_t)(line - tshark->line) / 2;
        char name[sizeof packet->header_name];
        if (depth == 1 && *line == '}')
            return true;
        if (depth == 4 && strstr(line, "_raw\": [") && sscanf(line, "\"%31[^\"]", name) == 1) {
            read_layer(tshark, name);
        } else if (strncmp(line, encapsulation, strlen(encapsulation)) == 0) {
            packet->is_packet = true;
            packet->link_type =
                link_type_of_encapsulation(strtoul(line + strlen(encapsulation), NULL, 10));
        }
    }
    return false;
}

static bool tshark_next(struct tshark *tshark)
{
    while (read_record(tshark))
        if (tshark->packet.is_packet)
            return true;
    return false;
}

static void tshark_close(struct tshark *tshark)
{
    assert_false(tshark_next(tshark));
    assert_int_equal(pclose(tshark->output), 0);
    free(tshark->line);
    free(tshark->packet.frame.data);
}

static struct span tshark_payload(const struct dissection *packet)
{
    uint32_t length = (uint32_t)packet->frame.size;
    if (packet->link_type == UNKNOWN_LINK_TYPE)
        return (struct span){0, length};
    /* A deliberate difference: LLC without SNAP is payload, and so is any padding after it. */
    if (strcmp(packet->header_name, "llc_raw") == 0 &&
        packet->header.end - packet->header.begin < 8)
        return (struct span){packet->header.begin, length};
    if (packet->has_data)
        return packet->data;
    /* A deliberate difference: where PPPoE's length ends at the headers, IP's still counts. */
    if (packet->has_pppoe && packet->ipv4_position != 0) {
        uint32_t ip_length = load_be16(packet->frame.data + packet->ipv4_position + 2);
        return (struct span){packet->header.end, packet->ipv4_position + ip_length};
    }
    return (struct span){packet->header.end, packet->header.end};
}

/* Reads tshark's next packet. Counts and prints a surprise, so that one run shows them all. */
static unsigned compare_next(struct tshark *tshark, const char *name, uint64_t number,
                             bool should_agree)
{
    assert_true(tshark_next(tshark));
    const struct dissection *packet = &tshark->packet;
    struct span theirs = tshark_payload(packet);
    struct span ours = packet_payload(packet->frame.data, (uint32_t)packet->frame.size,
                                      link_kind_of(packet->link_type));
    if ((ours.begin == theirs.begin && ours.end == theirs.end) == should_agree)
        return 0;
    print_error("%s, packet %zu: [%u, %u), and tshark has [%u, %u) after %s\n", name,
                (size_t)number, ours.begin, ours.end, theirs.begin, theirs.end,
                packet->header_name);
    return 1;
}

struct comparison {
    struct tshark tshark;
    uint64_t packets;
    unsigned surprises;
};

static void finish_comparison(struct comparison *comparison)
{
    tshark_close(&comparison->tshark);
    assert_int_equal(comparison->surprises, 0);
    print_message("compared %zu packets\n", (size_t)comparison->packets);
}

/* A pcapng block in this machine's byte order. */
static void append_block(struct bytes *file, uint32_t type, const void *fields,
                         uint32_t fields_size, const uint8_t *data, uint32_t data_size)
{
    uint32_t padding = -data_size % 4;
    uint32_t size = 12 + fields_size + data_size + padding;
    bytes_append(file, (uint32_t[]){type, size}, 8);
    bytes_append(file, fields, fields_size);
    bytes_append(file, data, data_size);
    bytes_append(file, "\0\0\0", padding);
    bytes_append(file, &size, 4);
}

/* A section for each frame, so that each can have its own link type. */
static void append_section(const struct built_frame *frame, void *file)
{
    const struct {
        uint32_t magic;
        uint16_t major, minor;
        int64_t size;
    } section = {0x1a2b3c4d, 1, 0, -1};
    const uint16_t interface[4] = {frame->link_type};
    append_block(file, 0x0a0d0d0a, &section, sizeof section, NULL, 0);
    append_block(file, 1, interface, sizeof interface, NULL, 0);
    append_block(file, 3, &frame->length, sizeof frame->length, frame->bytes, frame->length);
}

static void compare_built_frame(const struct built_frame *frame, void *context)
{
    struct comparison *comparison = context;
    comparison->surprises += compare_next(&comparison->tshark, frame->name, ++comparison->packets,
                                          !frame->tshark_differs);
    const struct dissection *packet = &comparison->tshark.packet;
    assert_int_equal(link_kind_of(packet->link_type), link_kind_of(frame->link_type));
    assert_int_equal(packet->frame.size, frame->length);
}

static void agrees_on_built_frames(void **state)
{
    (void)state;
    require_tshark();
    struct bytes file = {0};
    for_each_built_frame(append_section, &file);
    struct path path = scratch_file("built.pcapng", file.data, file.size);
    free(file.data);

    struct comparison comparison = {.tshark = tshark_open(&path)};
    for_each_built_frame(compare_built_frame, &comparison);
    finish_comparison(&comparison);
}

static void append_argument(struct bytes *command, const struct path *path)
{
    bytes_append(command, " '", 2);
    bytes_append(command, path->text, strlen(path->text));
    bytes_append(command, "'", 1);
}

static void append_capture(const struct corpus_capture *capture, void *command)
{
    append_argument(command, &capture->path);
}

/* Starting tshark once for each capture would take longer than all the dissecting. */
static struct path join_corpus(void)
{
    static const char mergecap[] = "mergecap -a -w";
    struct path joined = scratch_path("corpus.pcapng");
    struct bytes captures = {0};
    for_each_capture(append_capture, &captures);
    struct bytes command = {0};
    bytes_append(&command, mergecap, strlen(mergecap));
    append_argument(&command, &joined);
    bytes_append(&command, captures.data, captures.size);
    assert_int_equal(system((const char *)command.data), 0);
    free(captures.data);
    free(command.data);
    return joined;
}

/* Takes as many packets as the manifest lists. One too few fails here, one too many at the end. */
static void compare_capture(const struct corpus_capture *capture, void *context)
{
    struct comparison *comparison = context;
    for (uint64_t number = 1; number <= capture->packets; number++)
        comparison->surprises +=
            compare_next(&comparison->tshark, capture->path.text, number, true);
    comparison->packets += capture->packets;
}

static void agrees_on_the_corpus(void **state)
{
    (void)state;
    require_tshark();
    struct path corpus = join_corpus();
    struct comparison comparison = {.tshark = tshark_open(&corpus)};
    for_each_capture(compare_capture, &comparison);
    finish_comparison(&comparison);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_on_built_frames),
        cmocka_unit_test(agrees_on_the_corpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
