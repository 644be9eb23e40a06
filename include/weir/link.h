/* Redundancy elimination between the two ends of a link that loses, reorders, repeats and damages
 * packets. The caller carries packets from the encoder to the decoder, and feedback the other way.
 * Either end may be destroyed and created again at any time. One thread at a time uses each. */
#ifndef WEIR_LINK_H
#define WEIR_LINK_H

#include <stdbool.h>
#include <stddef.h>

#include <weir/codec.h>

#ifdef __cplusplus
extern "C" {
#endif

/* In bytes. */
enum {
    WEIR_LINK_MAX_PACKET = 256 << 10,
    WEIR_LINK_MAX_FEEDBACK = 512,

    WEIR_LINK_MAX_GROWTH = 12,  /* of any packet */
    WEIR_LINK_USUAL_GROWTH = 8, /* of a packet with no repeats */
    WEIR_LINK_LEAST_GROWTH = 5, /* of one that is too short to be worth caching */

    WEIR_LINK_REFERENCE_COST = 7,       /* of each repeated range, usually */
    WEIR_LINK_FIRST_REFERENCE_COST = 4, /* more in a packet that has any, for a longer checksum */
};

typedef struct weir_link_encoder weir_link_encoder;
typedef struct weir_link_decoder weir_link_decoder;

/* NULL options are the defaults. The ends need not agree: the smaller cache sets the reach. */
weir_status weir_link_encoder_create(weir_link_encoder **encoder, const weir_match_options *options,
                                     weir_error *error);
weir_status weir_link_decoder_create(weir_link_decoder **decoder, const weir_match_options *options,
                                     weir_error *error);

/* `out` has room for size + WEIR_LINK_MAX_GROWTH bytes, and may overlap the packet. It fails only
 * for a packet over WEIR_LINK_MAX_PACKET. To send a packet again, encode it again. */
weir_status weir_link_encode(weir_link_encoder *encoder, const void *packet, size_t size, void *out,
                             size_t *out_size, weir_error *error);

/* Gives the exact packet in `out`, which has `room` bytes and does not overlap the input. After a
 * failure, treat the packet as lost and carry on; `out` then holds nothing of use.
 * Too little room gives WEIR_ERROR_ARGUMENT, and so may damage to a length. */
weir_status weir_link_decode(weir_link_decoder *decoder, const void *encoded, size_t size,
                             void *out, size_t room, size_t *out_size, weir_error *error);

/* Whether there is enough to tell the encoder. Ask after each weir_link_decode, even a failed one.
 */
bool weir_link_feedback_is_due(const weir_link_decoder *decoder);

/* Writes what the decoder holds, and returns the size. It may be called at any time. */
size_t weir_link_write_feedback(weir_link_decoder *decoder, uint8_t out[WEIR_LINK_MAX_FEEDBACK]);

/* Feedback may be lost, late or repeated. If it is damaged, this fails and changes nothing. */
weir_status weir_link_read_feedback(weir_link_encoder *encoder, const void *feedback, size_t size,
                                    weir_error *error);

/* These accept NULL. */
void weir_link_encoder_destroy(weir_link_encoder *encoder);
void weir_link_decoder_destroy(weir_link_decoder *decoder);

#ifdef __cplusplus
}
#endif
#endif
