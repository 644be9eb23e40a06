/* Starting either end of a link. */
#ifndef PIPELINE_LINK_ENDS_H
#define PIPELINE_LINK_ENDS_H

#include <weir/link.h>

#include "pipeline/match/options.h"

enum { LINK_SELECT_BITS = 6 };

/* The public calls draw `identity` at random, so that an end cannot be taken for an earlier one.
 * It gives the encoder's first position, and the decoder's first epoch. */
weir_status link_encoder_create(weir_link_encoder **encoder, const weir_match_options *options,
                                uint64_t identity, weir_error *error);
weir_status link_decoder_create(weir_link_decoder **decoder, const weir_match_options *options,
                                uint64_t identity, weir_error *error);

#endif
