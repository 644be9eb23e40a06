#include "dpdk/device.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include <pcap/pcap.h>

/* Frames of 10 KiB hold 9,000 bytes and the kernel's header. The driver needs whole frames in a
 * block, and the kernel whole pages. */
enum { JUMBO_FRAME_SIZE = 10 << 10, RING_BYTES = 40 << 20, BLOCK_BYTES = 128 << 10 };

enum { MAX_FRAME_SIZE = 63 << 10 }; /* that one mbuf holds */

bool device_find(const struct device *device, const char *key, uint32_t index,
                 struct device_value *value)
{
    const size_t key_size = strlen(key);
    for (const char *at = device->arguments; *at;) {
        const size_t size = strcspn(at, ",");
        if (strncmp(at, key, key_size) == 0 && at[key_size] == '=' && index-- == 0) {
            snprintf(value->text, sizeof value->text, "%.*s", (int)(size - key_size - 1),
                     at + key_size + 1);
            return true;
        }
        at += size + (at[size] == ',');
    }
    return false;
}

static uint32_t count_of(const struct device *device, const char *key)
{
    struct device_value value;
    uint32_t count = 0;
    while (device_find(device, key, count, &value))
        count++;
    return count;
}

static uint32_t number_of(const struct device *device, const char *key, uint32_t otherwise)
{
    struct device_value value;
    return device_find(device, key, 0, &value) ? (uint32_t)strtoul(value.text, NULL, 10)
                                               : otherwise;
}

static bool find_interface(const struct device *device, const char *key, char name[IF_NAMESIZE])
{
    struct device_value value;
    return device_find(device, key, 0, &value) &&
           snprintf(name, IF_NAMESIZE, "%.*s", IF_NAMESIZE - 1, value.text) > 0;
}

static void describe_pcap(struct device *device)
{
    if (find_interface(device, "iface", device->reads)) {
        memcpy(device->sends_on, device->reads, IF_NAMESIZE);
        device->queues = 1;
        device->reads_outgoing = true;
        return;
    }
    const uint32_t files = count_of(device, "rx_pcap");
    device->reads_files = files > 0 && number_of(device, "infinite_rx", 0) == 0;
    device->queues = files ? files : count_of(device, "rx_iface") + count_of(device, "rx_iface_in");
    device->can_read = device->queues > 0;
    device->can_send =
        count_of(device, "tx_pcap") > 0 || find_interface(device, "tx_iface", device->sends_on);
    if (files || find_interface(device, "rx_iface_in", device->reads))
        return;
    device->reads_outgoing = find_interface(device, "rx_iface", device->reads);
    device->reads_own_output = *device->reads && strcmp(device->reads, device->sends_on) == 0;
}

static void describe_af_packet(struct device *device)
{
    find_interface(device, "iface", device->reads);
    memcpy(device->sends_on, device->reads, IF_NAMESIZE);
    device->queues = number_of(device, "qpairs", 1);
    device->frame_size = number_of(device, "framesz", 2048);
    device->frame_count = number_of(device, "framecnt", 512);
    device->block_size = number_of(device, "blocksz", 4096);
}

/* A virtual device's name starts with its driver's, in which "eth_" may stand for "net_". */
static bool is_of(const char *name, const char *driver)
{
    return (strncmp(name, "net_", 4) == 0 || strncmp(name, "eth_", 4) == 0) &&
           strncmp(name + 4, driver, strlen(driver)) == 0;
}

static void describe(struct device *device, const char *driver)
{
    device->can_read = device->can_send = true;
    if (is_of(driver, "pcap")) {
        device->kind = DEVICE_PCAP;
        describe_pcap(device);
    } else if (is_of(driver, "af_packet")) {
        device->kind = DEVICE_AF_PACKET;
        describe_af_packet(device);
    } else if (is_of(driver, "ring")) {
        device->kind = DEVICE_RING;
        /* Only rte_eth_from_rings, which passes this, can give it different rings each way. */
        device->reads_own_output = count_of(device, "internal") == 0;
    } else if (is_of(driver, "memif")) {
        device->kind = DEVICE_MEMIF;
        device->frame_size = number_of(device, "bsize", 2048);
    }
}

void device_describe(struct device *device, const char *driver, const char *arguments)
{
    struct device fresh = {.shortest_looped_cut = UINT32_MAX};
    memcpy(fresh.name, device->name, sizeof fresh.name);
    snprintf(fresh.arguments, sizeof fresh.arguments, "%s", arguments);
    describe(&fresh, driver);
    *device = fresh;
}

weir_status device_parse(struct device *device, const char *text, weir_error *error)
{
    enum { ROOM_FOR_DEFAULTS = 128 };
    *device = (struct device){0};
    const size_t name_size = strcspn(text, ",");
    if (name_size == 0 || name_size >= sizeof device->name ||
        strlen(text) >= sizeof device->arguments - ROOM_FOR_DEFAULTS)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "'dpdk:%.200s' is not a PCI address or a virtual device, such as "
                         "dpdk:0000:01:00.0 or dpdk:net_pcap0,rx_pcap=FILE",
                         text);
    memcpy(device->name, text, name_size);
    device_describe(device, device->name, text + name_size + (text[name_size] == ','));
    return WEIR_OK;
}

static void measure_loop(struct device *device, pcap_t *capture)
{
    struct pcap_pkthdr header;
    uint32_t count = 0;
    for (; pcap_next(capture, &header); count++) {
        device->looped_length = MAX(device->looped_length, header.caplen);
        if (header.caplen < header.len)
            device->shortest_looped_cut = MIN(device->shortest_looped_cut, header.caplen);
    }
    device->looped_packets = MAX(device->looped_packets, count);
}

static weir_status check_input_file(struct device *device, const char *path, weir_error *error)
{
    struct stat file;
    if (stat(path, &file) != 0 || access(path, R_OK) != 0)
        return weir_fail_errno(error, "dpdk:%s cannot read %s", device->name, path);
    if (!S_ISREG(file.st_mode))
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "dpdk:%s cannot read %s: not a regular file",
                         device->name, path);
    char cause[PCAP_ERRBUF_SIZE];
    pcap_t *capture = pcap_open_offline(path, cause);
    if (!capture)
        return weir_fail(error, WEIR_ERROR_FORMAT, "dpdk:%s cannot read %s: %s", device->name, path,
                         cause);
    const bool is_ethernet = pcap_datalink(capture) == DLT_EN10MB;
    if (!device->reads_files)
        measure_loop(device, capture);
    pcap_close(capture);
    if (!is_ethernet)
        return weir_fail(error, WEIR_ERROR_FORMAT,
                         "dpdk:%s carries only Ethernet, which %s is not; read it as a file",
                         device->name, path);
    if (!device->reads_files &&
        (device->looped_packets == 0 || device->looped_length > MAX_FRAME_SIZE))
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s cannot loop %s: it needs packets, of at most %d bytes",
                         device->name, path, MAX_FRAME_SIZE);
    return WEIR_OK;
}

static weir_status check_files(struct device *device, weir_error *error)
{
    struct device_value path;
    for (uint32_t i = 0; device_find(device, "rx_pcap", i, &path); i++)
        if (check_input_file(device, path.text, error))
            return error->status;
    struct stat file;
    for (uint32_t i = 0; device_find(device, "tx_pcap", i, &path); i++)
        if (stat(path.text, &file) == 0 && S_ISREG(file.st_mode) && file.st_size > 0)
            return weir_fail(error, WEIR_ERROR_ARGUMENT,
                             "dpdk:%s would write over %s; remove it or choose another name",
                             device->name, path.text);
    return WEIR_OK;
}

static weir_status check_interface(const struct device *device, const char *name, weir_error *error)
{
    if (*name && if_nametoindex(name) == 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s: there is no interface %s; `ip link` lists them", device->name,
                         name);
    return WEIR_OK;
}

/* Gives the value in force. */
static uint32_t add_default(struct device *device, const char *key, uint32_t value)
{
    const size_t used = strlen(device->arguments);
    if (count_of(device, key) == 0)
        snprintf(device->arguments + used, sizeof device->arguments - used, "%s%s=%u",
                 used ? "," : "", key, value);
    return number_of(device, key, value);
}

static weir_status shape_ring(struct device *device, uint32_t queues, weir_error *error)
{
    if (!*device->reads)
        return weir_fail(error, WEIR_ERROR_ARGUMENT, "dpdk:%s needs an interface: add ,iface=NAME",
                         device->name);
    add_default(device, "qpairs", queues);
    const uint32_t frame = add_default(device, "framesz", JUMBO_FRAME_SIZE);
    if (frame < 128 || frame > MAX_FRAME_SIZE || frame % 16 != 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s: framesz must be a multiple of 16, from 128 to 64512",
                         device->name);
    uint32_t least_block = frame;
    while (least_block % (uint32_t)getpagesize() != 0)
        least_block += frame;
    const uint32_t block = add_default(
        device, "blocksz",
        least_block < BLOCK_BYTES ? BLOCK_BYTES / least_block * least_block : least_block);
    if (block == 0 || block % least_block != 0)
        return weir_fail(
            error, WEIR_ERROR_ARGUMENT,
            "dpdk:%s: blocksz must be a multiple of %u, to hold whole frames and pages",
            device->name, least_block);
    const uint32_t in_block = block / frame;
    if (add_default(device, "framecnt", (RING_BYTES / block + 1) * in_block) % in_block != 0)
        return weir_fail(error, WEIR_ERROR_ARGUMENT,
                         "dpdk:%s: framecnt must be a multiple of %u, to fill whole blocks",
                         device->name, in_block);
    describe_af_packet(device);
    return WEIR_OK;
}

/* The client makes the buffers, and a server cannot ask how large they are. */
static void shape_shared_memory(struct device *device)
{
    struct device_value role;
    if (!device_find(device, "role", 0, &role) || strstr(role.text, "client") ||
        strstr(role.text, "slave"))
        device->frame_size = add_default(device, "bsize", JUMBO_FRAME_SIZE);
}

weir_status device_prepare(struct device *device, uint32_t queues, weir_error *error)
{
    if (check_interface(device, device->reads, error) ||
        check_interface(device, device->sends_on, error))
        return error->status;
    if (device->kind == DEVICE_MEMIF)
        shape_shared_memory(device);
    if (device->kind == DEVICE_PCAP)
        return check_files(device, error);
    return device->kind == DEVICE_AF_PACKET ? shape_ring(device, queues, error) : WEIR_OK;
}
