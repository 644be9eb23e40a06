#include "cli/engine_setup.h"

#include <sched.h>

#include "cli/inputs.h"

/* Where the engine's own choice stops. */
enum { MOST_THREADS = 32, MOST_THREADS_WITH_CUDA = 12 };

/* A DPDK queue's thread spins, and loses packets whenever it has to share its core. */
static uint64_t threads_beside_dpdk(const struct options *options)
{
    cpu_set_t set;
    uint64_t cores =
        sched_getaffinity(0, sizeof set, &set) == 0 ? (uint64_t)CPU_COUNT(&set) : CPU_SETSIZE;
    uint64_t spinning = dpdk_queue_count(options);
    uint64_t left = cores > spinning ? cores - spinning : 1;
    /* The streams' threads need cores too. */
    bool uses_cuda = option_number(options, OPTION_BACKEND) == WEIR_BACKEND_CUDA;
    uint64_t threads = uses_cuda ? left - left / 4 : left;
    uint64_t most = uses_cuda ? MOST_THREADS_WITH_CUDA : MOST_THREADS;
    return threads < most ? threads : most;
}

weir_status start_engine(weir_engine **engine, const struct options *options, weir_error *error)
{
    static const struct {
        enum option_id option;
        weir_setting setting;
    } settings[] = {
        {OPTION_RABIN_WINDOW, WEIR_RABIN_WINDOW},
        {OPTION_SELECT_BITS, WEIR_SELECT_BITS},
        {OPTION_POLYNOMIAL, WEIR_POLYNOMIAL},
        {OPTION_MAX_PER_PACKET, WEIR_MAX_PER_PACKET},
        {OPTION_SCOPE, WEIR_SCOPE},
        {OPTION_BACKEND, WEIR_BACKEND},
        {OPTION_THREADS, WEIR_THREADS},
        {OPTION_STREAMS, WEIR_STREAMS},
        {OPTION_BATCH_SIZE, WEIR_BATCH_SIZE},
        {OPTION_ISA, WEIR_ISA},
    };
    if (weir_engine_create(engine, error) != WEIR_OK)
        return error->status;
    for (size_t at = 0; at < sizeof settings / sizeof settings[0]; at++) {
        enum option_id id = settings[at].option;
        if (option_text(options, id) &&
            weir_engine_set(*engine, settings[at].setting, option_number(options, id), error) !=
                WEIR_OK)
            return blame_option(options, id, error);
    }
    if (dpdk_queue_count(options) > 0 && option_number(options, OPTION_THREADS) == 0 &&
        weir_engine_set(*engine, WEIR_THREADS, threads_beside_dpdk(options), error) != WEIR_OK)
        return error->status;
    return weir_engine_activate(*engine, error);
}
