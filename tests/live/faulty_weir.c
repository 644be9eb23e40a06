/* Linked into the command, this makes its engine tell of two more devices: one GPU opened twice, of
 * which the second fails once a packet has come. */
#include <weir/engine.h>

/* The linker's --wrap gives these their names. */
typedef bool use_reader(const weir_engine *engine, size_t device, weir_device_use *use);
use_reader real_use __asm__("__real_weir_engine_device_use");
use_reader pretended_use __asm__("__wrap_weir_engine_device_use");

bool pretended_use(const weir_engine *engine, size_t device, weir_device_use *use)
{
    if (device > 2 || !real_use(engine, 0, use))
        return false;
    if (device > 0)
        *use = (weir_device_use){.name = "cuda 0", .taken = use->taken * (device == 1 ? 2 : 1)};
    if (device == 2 && weir_engine_counter(engine, WEIR_PACKETS_IN) > 0) {
        use->redone = 3;
        use->fault = "CUDA: out of memory";
    }
    return true;
}
