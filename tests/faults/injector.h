/* Makes calls to the C library fail, and keeps account of what they hand out. The linker puts it
 * between the product and that library. */
#ifndef TESTS_FAULTS_INJECTOR_H
#define TESTS_FAULTS_INJECTOR_H

#include <stdatomic.h>
#include <stdint.h>

/* Begins the definition of what the program calls in place of real_NAME. */
#define WRAPPER(type, name, ...)                                                                   \
    type real_##name(__VA_ARGS__) __asm__("__real_" #name);                                        \
    type wrapped_##name(__VA_ARGS__) __asm__("__wrap_" #name);                                     \
    type wrapped_##name(__VA_ARGS__)

enum trouble {
    NO_TROUBLE,
    FAIL_ONCE,  /* the nth call */
    FAIL_ON,    /* and each later one of its kind, as when memory or a disk is full */
    INTERRUPTS, /* at random, with n as the seed, calls give EINTR or move fewer bytes */
};

enum { STACK_DEPTH = 8 };

struct injection {
    enum trouble trouble;
    uint64_t nth;

    _Atomic uint64_t calls;
    _Atomic int cause;        /* the errno of the call that was failed, or 0 */
    atomic_bool has_recurred; /* another of its kind came after it */
    const char *call;
    void *stack[STACK_DEPTH];

    /* Taken, and not yet given back. */
    _Atomic int64_t blocks, mapped_bytes, threads;
};

/* Until this is called, nothing fails and nothing is counted. */
void injector_start(struct injection *injection);

#endif
