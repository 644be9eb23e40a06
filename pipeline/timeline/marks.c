#include "pipeline/timeline/marks.h"

#if defined(WEIR_WITH_CUDA) && __has_include(<nvtx3/nvToolsExt.h>)

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

static nvtxDomainHandle_t domain; /* only a tool gives one */

static void create_domain(void)
{
    domain = nvtxDomainCreateA("weir");
}

bool marks_are_wanted(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_domain);
    return domain != NULL;
}

void mark_begin(const struct label *label, uint64_t item)
{
    const nvtxEventAttributes_t range = {
        .version = NVTX_VERSION,
        .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
        .payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64,
        .payload.ullValue = item,
        .messageType = NVTX_MESSAGE_TYPE_ASCII,
        .message.ascii = label->text,
    };
    nvtxDomainRangePushEx(domain, &range);
}

void mark_end(void)
{
    nvtxDomainRangePop(domain);
}

#else

bool marks_are_wanted(void)
{
    return false;
}

void mark_begin(const struct label *label, uint64_t item)
{
    (void)label, (void)item;
}

void mark_end(void)
{
}

#endif
