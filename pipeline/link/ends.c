#include "pipeline/link/ends.h"

#include <unistd.h>

static weir_status draw_identity(uint64_t *identity, weir_error *error)
{
    if (getentropy(identity, sizeof *identity) != 0)
        return weir_fail_errno(error, "cannot draw a random number for the link");
    return WEIR_OK;
}

weir_status weir_link_encoder_create(weir_link_encoder **encoder, const weir_match_options *options,
                                     weir_error *error)
{
    uint64_t identity;
    *encoder = NULL;
    if (draw_identity(&identity, error))
        return error->status;
    return link_encoder_create(encoder, options, identity, error);
}

weir_status weir_link_decoder_create(weir_link_decoder **decoder, const weir_match_options *options,
                                     weir_error *error)
{
    uint64_t identity;
    *decoder = NULL;
    if (draw_identity(&identity, error))
        return error->status;
    return link_decoder_create(decoder, options, identity, error);
}
