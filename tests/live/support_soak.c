#include "tests/live/support_soak.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/command.h"
#include "tests/support/net_trace.h"
#include "tests/support/split_pcap.h"

enum { SHORT = 64, FULL = 1514, JUMBO = 9000, COPY_PERIOD = 10, LISTENING_ROOM = 512 << 20 };

static void build_numbered(uint32_t number, uint32_t length, uint8_t *frame)
{
    net_build_frame((struct net_frame){number, length, UNTAGGED}, frame);
    memcpy(frame + length - sizeof number, &number, sizeof number);
}

static int open_socket(const char *interface, uint16_t protocol, int level, int option, int value)
{
    const int opened = socket(AF_PACKET, SOCK_RAW | SOCK_CLOEXEC, 0);
    const struct sockaddr_ll address = {.sll_family = AF_PACKET,
                                        .sll_protocol = htons(protocol),
                                        .sll_ifindex = (int)if_nametoindex(interface)};
    assert_int_equal(setsockopt(opened, level, option, &value, sizeof value), 0);
    assert_int_equal(bind(opened, (const struct sockaddr *)&address, sizeof address), 0);
    return opened;
}

/* A queueing discipline would report success for frames that it drops. */
struct sender sender_open(const char *interface)
{
    return (struct sender){.socket = open_socket(interface, 0, SOL_PACKET, PACKET_QDISC_BYPASS, 1)};
}

static bool send_one(struct sender *sender, const uint8_t *frame, uint32_t length)
{
    const bool is_taken = send(sender->socket, frame, length, 0) == (ssize_t)length;
    assert_true(is_taken || errno == ENETDOWN || errno == ENOBUFS);
    sender->sent += is_taken;
    return is_taken;
}

void sender_send(struct sender *sender, uint32_t count, enum frame_sizes sizes)
{
    uint64_t seed = sender->next_number + 1;
    for (uint32_t at = 1; at <= count; at++) {
        const uint32_t length = sizes == MIXED_FRAMES   ? random_between(&seed, SHORT, FULL)
                                : sizes == JUMBO_FRAMES ? JUMBO
                                                        : SHORT;
        uint8_t frame[LONGEST_NET_FRAME];
        build_numbered(sender->next_number++, length, frame);
        const bool is_taken = send_one(sender, frame, length);
        if ((at + 1) % COPY_PERIOD == 0) {
            sender->copies += is_taken && send_one(sender, frame, length);
            at++;
        }
    }
}

void sender_close(struct sender *sender)
{
    close(sender->socket);
}

struct witness witness_of_link(const char *interface)
{
    return (struct witness){
        .socket = open_socket(interface, ETH_P_ALL, SOL_SOCKET, SO_RCVBUFFORCE, LISTENING_ROOM)};
}

struct witness witness_of_files(const char *name)
{
    char file[64];
    snprintf(file, sizeof file, "%s.pcap", name);
    return (struct witness){.socket = -1, .pattern = scratch_path(file)};
}

static void see(struct witness *witness, const uint8_t *frame, uint32_t length)
{
    uint32_t number;
    uint8_t expected[LONGEST_NET_FRAME];
    assert_in_range(length, SHORT, JUMBO);
    memcpy(&number, frame + length - sizeof number, sizeof number);
    build_numbered(number, length, expected);
    assert_true(memcmp(frame, expected, length) == 0);

    while (witness->seen.size <= number / 8)
        bytes_append(&witness->seen, "", 1);
    const uint8_t bit = (uint8_t)(1 << number % 8);
    assert_false(witness->seen.data[number / 8] & bit);
    witness->seen.data[number / 8] |= bit;
    witness->count++;
}

static struct path file_of(const struct witness *witness, unsigned number)
{
    struct path path = witness->pattern;
    char *extension = strrchr(path.text, '.');
    snprintf(extension, sizeof path.text - (size_t)(extension - path.text), ".%06u.pcap", number);
    return path;
}

static void read_next_file(struct witness *witness)
{
    struct split_pcap pcap = split_pcap(file_of(witness, ++witness->files_read).text);
    for (size_t at = 0; at < pcap.count; at++)
        see(witness, pcap.records[at].frame, pcap.records[at].length);
    split_pcap_free(&pcap);
}

uint64_t witness_catch_up(struct witness *witness)
{
    if (witness->socket < 0) {
        while (file_exists(file_of(witness, witness->files_read + 2).text))
            read_next_file(witness);
        return witness->count;
    }
    uint8_t frame[LONGEST_NET_FRAME];
    /* That the link was down is told once, ahead of any frames. */
    for (ssize_t size; (size = recv(witness->socket, frame, sizeof frame, MSG_DONTWAIT)) >= 0 ||
                       errno == ENETDOWN;)
        if (size >= 0)
            see(witness, frame, (uint32_t)size);
    return witness->count;
}

void witness_finish(struct witness *witness, unsigned files_kept)
{
    witness_catch_up(witness);
    if (witness->socket >= 0) {
        close(witness->socket);
    } else {
        read_next_file(witness);
        for (unsigned number = 1; number <= witness->files_read; number++)
            assert_int_equal(file_exists(file_of(witness, number).text),
                             number + files_kept > witness->files_read);
    }
    free(witness->seen.data);
}
