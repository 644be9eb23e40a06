/* Makes the records of several captures into those of one pcapng capture.
 *
 * The result is one section in one byte order, for as long as it can be. A record that the section
 * cannot hold as it is starts a new one, so that nothing needs to be left out or made up. */
#ifndef IO_MERGE_PCAPNG_H
#define IO_MERGE_PCAPNG_H

#include "io/records.h"

/* Start from {0}. Failures of memory show in the buffer that the records go to. */
struct pcapng_merge {
    void *known;                      /* a search tree of descriptions and section comments */
    struct byte_buffer first_section; /* its header, still open for comments */
    uint64_t section;                 /* from 1 */
    uint32_t interface_count;         /* in that section */
    uint32_t notes_left_out;
    bool has_failed;
};

/* What the merge knows of one input. Start from {0}. */
struct pcapng_member {
    struct capture capture;        /* of its file header, and then its latest byte order */
    struct byte_buffer interfaces; /* a pointer to the description of each in its section */
};

void pcapng_merge_start(struct pcapng_merge *merge, bool is_swapped);
void pcapng_merge_free(struct pcapng_merge *merge);
void pcapng_member_free(struct pcapng_member *member);

/* Before any output: shows the merge a pcap input, or a block before an input's first packet. */
void pcapng_merge_survey_pcap(struct pcapng_merge *merge, struct pcapng_member *member);
void pcapng_merge_survey(struct pcapng_merge *merge, struct pcapng_member *member,
                         struct pcapng_block block);

/* The output begins with the section header, and then each input's surveyed interfaces. */
void pcapng_merge_add_header(struct pcapng_merge *merge, struct byte_buffer *out);
void pcapng_merge_add_interfaces(struct pcapng_merge *merge, struct byte_buffer *out,
                                 const struct pcapng_member *member);

/* A block that is not a packet. */
void pcapng_merge_add_other(struct pcapng_merge *merge, struct byte_buffer *out,
                            struct pcapng_member *member, struct pcapng_block block);

/* How a packet's record is made from its input's. Any thread can do that later. */
struct recast {
    enum { AS_IT_IS, RENUMBERED, FROM_PCAP, ALREADY_ADDED } way : 8;
    bool is_swapped;  /* the section's byte order */
    int32_t id_shift; /* from an interface's number in its input to that in the section */
};

/* Adds what must come before a packet, and the packet too if it is in the other byte order. */
struct recast pcapng_merge_admit(struct pcapng_merge *merge, struct byte_buffer *out,
                                 const struct pcapng_member *member, const weir_packets *packets,
                                 uint32_t i);

/* Whether one way will do for all the input's packets that have times, with nothing added. */
bool pcapng_merge_admits_all(const struct pcapng_merge *merge, const struct byte_buffer *out,
                             const struct pcapng_member *member, struct recast *recast);

/* Adds a packet's record, and gives the offset of its frame in `out`. */
uint32_t pcapng_merge_recast(struct byte_buffer *out, struct recast recast,
                             const struct capture *capture, const weir_packets *packets,
                             uint32_t i);

#endif
