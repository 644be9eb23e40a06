#include "pipeline/analysis/payloads.h"

#include <sys/param.h>

#include "io/memory.h"
#include "pipeline/analysis/credit.h"

struct payloads {
    struct books *books;
    struct search *search;
    struct search_shape shape;
    struct match_sink sink;
    uint8_t *legends; /* for each place in the ring of chunks */

    struct payload_pen next_batch;
    struct crediting crediting; /* of the packet that crosses into the next chunk to come back */
};

static size_t stretches_size(struct search_shape shape)
{
    return whole_pages((shape.chunk_size / MIN_MATCH + 2) * sizeof(struct stretch));
}

static size_t legends_size(struct search_shape shape, uint32_t count)
{
    return count * (stretches_size(shape) + shape.chunk_size);
}

static struct legend legend_at(const struct payloads *payloads, uint32_t place)
{
    uint8_t *memory = payloads->legends + legends_size(payloads->shape, place);
    return (struct legend){(struct stretch *)memory, memory + stretches_size(payloads->shape)};
}

static struct legend legend_of(const struct payloads *payloads, const struct block *block)
{
    const struct search_shape shape = payloads->shape;
    return legend_at(payloads, (uint32_t)(block->position / shape.chunk_size % shape.chunk_count));
}

static void credit_inner(void *context, const struct match_list *list, void *end)
{
    const struct payloads *payloads = context;
    struct book *book = books_take(payloads->books);
    *(struct chunk_end *)end =
        credit_inner_packets(&book->figures, legend_of(payloads, list->block), list);
    books_put_back(book);
}

static weir_status credit_borders(void *context, const struct match_list *list, const void *end,
                                  weir_error *error)
{
    (void)error;
    struct payloads *payloads = context;
    struct book *book = books_take(payloads->books);
    credit_border_packets(&book->figures, legend_of(payloads, list->block), list,
                          *(const struct chunk_end *)end, &payloads->crediting);
    books_put_back(book);
    return WEIR_OK;
}

static uint32_t count_up_to(const uint32_t *rising, uint32_t count, uint32_t limit)
{
    uint32_t low = 0;
    for (uint32_t high = count; low < high;) {
        const uint32_t middle = (low + high) / 2;
        if (rising[middle] <= limit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct payload_pen payloads_place(struct payloads *payloads, const uint32_t *ends, uint32_t count)
{
    const struct payload_pen pen = payloads->next_batch;
    struct payload_pen *next = &payloads->next_batch;
    const uint32_t size = count > 0 ? ends[count - 1] : 0;
    const uint64_t end = (uint64_t)pen.at + size;
    next->chunk += end / payloads->shape.chunk_size;
    next->first = next->at = (uint32_t)(end % payloads->shape.chunk_size);
    next->stretch = next->chunk == pen.chunk ? pen.stretch + count
                                             : count - count_up_to(ends, count, size - next->at);
    return pen;
}

/* Marks the payload's bytes from `begin` to `end`, if they are not all alike. */
static enum resending mark_resent(uint8_t *marks, const struct resent *resent, uint32_t begin,
                                  uint32_t end)
{
    if (!resent || resent->count == 0)
        return SENT_FIRST;
    if (resent->ranges[0].begin <= begin && end <= resent->ranges[0].end)
        return RESENT_WHOLLY;
    memset(marks, 0, end - begin);
    for (uint32_t i = 0; i < resent->count; i++) {
        const struct sequence_range both = {MAX(resent->ranges[i].begin, begin),
                                            MIN(resent->ranges[i].end, end)};
        if (both.begin < both.end)
            memset(marks + (both.begin - begin), 1, both.end - both.begin);
    }
    return RESENT_IN_PART;
}

void payloads_lift_pen(struct payload_pen *pen)
{
    if (pen->at > pen->first)
        search_add_bytes(pen->payloads->search, pen->chunk, pen->at - pen->first);
}

weir_status payloads_write(struct payload_pen *pen, struct label label, const uint8_t *bytes,
                           uint32_t size, const struct resent *resent, weir_error *error)
{
    struct payloads *payloads = pen->payloads;
    for (uint32_t begin = 0, end; begin < size; begin = end) {
        if (!pen->bytes) {
            if (!(pen->bytes = search_await_chunk(payloads->search, pen->chunk, error)))
                return error->status;
            pen->place = (uint32_t)(pen->chunk % payloads->shape.chunk_count);
        }
        const struct legend legend = legend_at(payloads, pen->place);
        end = MIN(size, begin + payloads->shape.chunk_size - pen->at);
        memcpy(pen->bytes + pen->at, bytes + begin, end - begin);
        const enum resending resending = mark_resent(legend.resent + pen->at, resent, begin, end);
        pen->at += end - begin;
        legend.stretches[pen->stretch++] =
            (struct stretch){label, pen->at, begin == 0, end == size, (uint8_t)resending};
        if (pen->at == payloads->shape.chunk_size) {
            payloads_lift_pen(pen);
            *pen = (struct payload_pen){payloads, .chunk = pen->chunk + 1};
        }
    }
    return WEIR_OK;
}

static void destroy_payloads(struct payloads *payloads)
{
    memory_unmap(payloads->legends, legends_size(payloads->shape, payloads->shape.chunk_count));
    free(payloads);
}

weir_status payloads_open(struct payloads **payloads, struct books *books, const struct job *job,
                          const weir_match_options *options, weir_error *error)
{
    const struct search_shape shape = search_shape_for(job);
    struct payloads *opened = *payloads = malloc(sizeof *opened);
    if (!opened)
        return weir_fail_errno(error, "cannot start looking for repeats");
    *opened = (struct payloads){
        .books = books,
        .shape = shape,
        .sink = {opened, credit_inner, sizeof(struct chunk_end), .deliver = credit_borders},
        .legends = memory_map(legends_size(shape, shape.chunk_count)),
        .next_batch.payloads = opened,
    };
    const weir_status status =
        opened->legends ? search_start(&opened->search, job, options, &opened->sink, error)
                        : weir_fail_errno(error, "cannot start looking for repeats");
    if (status != WEIR_OK)
        destroy_payloads(opened);
    return status;
}

weir_status payloads_close(struct payloads *payloads, weir_error *error)
{
    const weir_status status = search_finish(payloads->search, error);
    destroy_payloads(payloads);
    return status;
}
