#include "tests/extension/support_feed.h"

#include <string.h>
#include <sys/param.h>

#include "tests/support/rewrite.h"

struct giver giver;

/* Each call overwrites what this thread's last gave. */
static void make_fleeting(weir_packet *packets, size_t count)
{
    static _Thread_local uint8_t buffers[FEW][1000];
    for (size_t i = 0; i < count; i++)
        if (packets[i].data && packets[i].length <= sizeof *buffers)
            packets[i].data = memcpy(buffers[i], packets[i].data, packets[i].length);
}

static weir_status give(void *context, uint64_t first, weir_packet *packets, size_t room,
                        size_t *count, weir_error *error)
{
    (void)context;
    const size_t left = giver.end - MIN(first, giver.end);
    *count = MIN(room, left);
    if (giver.style == SHORT_STORE || giver.style == FLEETING_STORE)
        *count = MIN(*count, 1 + first % FEW);
    if (giver.style >= STREAM) {
        const size_t burst = random_between(&giver.seed, 1, first % 3 ? 3 : 300);
        *count = giver.style == FLEETING_STREAM ? MIN(*count, 1) : MIN(*count, burst);
        if (first != giver.given)
            return weir_fail(error, WEIR_ERROR_FORMAT, "a stream was read out of order");
        giver.given += *count;
    }
    memcpy(packets, giver.sample->packets + first, *count * sizeof *packets);
    /* The store's others are in lent memory, so a batch has both kinds. */
    if (giver.style == FLEETING_STREAM || (giver.style == FLEETING_STORE && first % 16 > 9))
        make_fleeting(packets, *count);
    if (left == 0 && giver.waits_at_end)
        sem_wait(&giver.interrupted);
    if (giver.end_status != WEIR_OK && *count == left)
        return weir_fail(error, giver.end_status, "the well is dry");
    return WEIR_OK;
}

static void interrupt(void *context)
{
    (void)context;
    sem_post(&giver.interrupted);
}

weir_feed feed_of(const struct sample *sample, enum style style)
{
    giver = (struct giver){sample, style, sample->count, .seed = 3};
    sem_init(&giver.interrupted, 0, 0);
    weir_feed feed = sample_feed(sample, (style > STORE && style < STREAM) || style == LENT_STREAM);
    feed.read = give;
    feed.interrupt = style == WAITING_STREAM ? interrupt : NULL;
    if (style >= STREAM)
        feed.packets = feed.bytes = 0;
    return feed;
}

void assert_fed_first(struct collection *found, const struct sample *sample, size_t count)
{
    assert_int_equal(count_facts(found->packets), count);
    for (size_t i = 0; i < count; i++) {
        const weir_packet packet = sample->packets[i];
        const struct packet_facts facts = {
            packet.time,        packet.length,
            packet.wire_length, checksum_of(packet.data, packet.length),
            packet.interface,   packet.link_type};
        assert_memory_equal(&facts_in(found->packets)[i], &facts, sizeof facts);
    }
    assert_false(found->was_out_of_order);
    collection_free(found);
}

struct collection forward_feed(weir_feed feed, uint64_t batch_size)
{
    weir_source *source = open_feed(feed);
    const struct collection found = forward_all(source, batch_size);
    weir_source_close(source);
    return found;
}
