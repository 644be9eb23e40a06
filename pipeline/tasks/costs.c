#include "pipeline/tasks/costs.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

/* Bytes a nanosecond, until there are samples. */
static const double guessed_host_rate = 2;
static const double guessed_gpu_rate = 200;
static const double guessed_link_rates[2] = {50, 32};

/* What is left of the samples so far, when one more comes. */
static const double kernel_memory = 0.875;
static const double link_memory = 0.95;

enum { MAX_STRETCH = 16, WAYS = 4, SCOUTS = 3 };

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

static double volume(weir_dimensions dimensions)
{
    return (double)MAX(dimensions.x, 1) * MAX(dimensions.y, 1) * MAX(dimensions.z, 1);
}

struct signature signature_of(const weir_task_options *options)
{
    const weir_kernel *kernel = &options->kernel;
    uint64_t family = mix(mix(1, (uintptr_t)kernel->cpu), (uintptr_t)kernel->cuda);
    if (kernel->name)
        family = mix(family, XXH3_64bits(kernel->name, strlen(kernel->name)));

    double size = volume(options->launch.grid) * volume(options->launch.block);
    uint64_t call = mix(mix(family, (uintptr_t)kernel->context), (uint64_t)MIN(size, 0x1p63));
    for (size_t i = 0; i < options->argument_count; i++) {
        const weir_argument *argument = &options->arguments[i];
        if (argument->access == WEIR_SCALAR) {
            call = mix(call, XXH3_64bits(argument->memory, argument->size));
        } else {
            call = mix(call, argument->size);
            size += (double)argument->size;
        }
    }
    return (struct signature){{call, mix(family, (uint64_t)ilogb(size)), family}, size};
}

static uint64_t key_on(const struct signature *signature, enum likeness likeness, uint32_t device)
{
    return mix(signature->key[likeness], device);
}

void average_add(struct average *average, double memory, double time, double size)
{
    average->time = average->time * memory + time;
    average->size = average->size * memory + size;
    average->count = average->count * memory + 1;
}

/* A GPU's time for a small task says little of a large one. If that made it look slow, it would
 * never be given the task that shows otherwise. */
static double scale(const struct average *average, double size, uint32_t device)
{
    const double time = average->time / average->size * size;
    if (device == HOST || size * average->count < MAX_STRETCH * average->size)
        return time;
    return MIN(time, average->time / average->count + size / guessed_gpu_rate);
}

/* The place of the lesson with that key, or else of the one that should make way for it. */
static size_t place_of(const struct lesson lessons[LESSONS], uint64_t key)
{
    const size_t first = key % LESSONS / WAYS * WAYS;
    for (size_t place = first; place < first + WAYS; place++)
        if (lessons[place].key == key || lessons[place].key == 0)
            return place;
    return key % LESSONS;
}

struct estimate costs_of_kernel(const struct costs *costs, const struct signature *signature,
                                uint32_t device)
{
    for (enum likeness likeness = SAME_CALL; likeness < UNLIKE_ANY; likeness++) {
        const uint64_t key = key_on(signature, likeness, device);
        const struct lesson *lesson =
            &costs->lessons[likeness][place_of(costs->lessons[likeness], key)];
        if (lesson->key == key && lesson->average.count > 0)
            return (struct estimate){scale(&lesson->average, signature->size, device), likeness};
    }
    const double rate = device == HOST ? guessed_host_rate : guessed_gpu_rate;
    return (struct estimate){STEP_NANOSECONDS + signature->size / rate, UNLIKE_ANY};
}

/* Gives whether it is new. */
static bool claim(struct costs *costs, const struct signature *signature, enum likeness likeness,
                  uint32_t device, struct average **average)
{
    const uint64_t key = key_on(signature, likeness, device);
    struct lesson *lesson = &costs->lessons[likeness][place_of(costs->lessons[likeness], key)];
    *average = &lesson->average;
    if (lesson->key == key)
        return false;
    *lesson = (struct lesson){.key = key};
    return true;
}

bool costs_want_scout(struct costs *costs, const struct signature *signature, uint32_t device)
{
    struct average *average;
    claim(costs, signature, SAME_SIZE, device, &average);
    /* Until it has a sample, its size counts the scouts. */
    return average->count == 0 && average->size++ < SCOUTS;
}

/* Delays only add time. So the estimate falls at once, and rises by steps. */
static double revise(double estimate, double own, double elapsed)
{
    const double sample = MIN(own, estimate * 4 + 1);
    return MIN(elapsed, (estimate + sample) / 2);
}

bool costs_learn_kernel(struct costs *costs, const struct signature *signature, uint32_t device,
                        double own, double elapsed)
{
    const struct estimate before = costs_of_kernel(costs, signature, device);
    struct average *average;
    /* A kernel's first launch on a GPU also loads its code. */
    if (claim(costs, signature, SAME_KERNEL, device, &average) && device != HOST)
        return false;
    average_add(average, kernel_memory, own, signature->size);
    claim(costs, signature, SAME_SIZE, device, &average);
    average_add(average, average->count > 0 ? kernel_memory : 0, own, signature->size);

    claim(costs, signature, SAME_CALL, device, &average);
    const double time = before.likeness == SAME_CALL ? revise(before.time, own, elapsed) : own;
    *average = (struct average){time, signature->size, 1};
    return fabs(time - before.time) > STEP_NANOSECONDS + MIN(time, before.time) / 4;
}

double costs_of_copy(const struct costs *costs, uint32_t gpu, enum copy_way way, bool is_two_way,
                     double bytes)
{
    const struct average *same = &costs->links[gpu][way][is_two_way];
    const struct average *other = &costs->links[gpu][way][!is_two_way];
    if (same->count > 0)
        return bytes * same->time / same->size;
    const double guess = bytes / guessed_link_rates[is_two_way];
    if (other->count > 0)
        return guess * guessed_link_rates[!is_two_way] * other->time / other->size;
    return guess;
}

void costs_learn_copy(struct costs *costs, uint32_t gpu, enum copy_way way, bool is_two_way,
                      double bytes, double time)
{
    average_add(&costs->links[gpu][way][is_two_way], link_memory, time, bytes);
}
