/* The corpus's known counts and XORs, through the command, on every usable device. */
#include "tests/support/command.h"

/* Each start of CUDA takes about 0.3 s. */
enum { CUDA_CAPTURES = 6 };

struct device {
    const char *listed_as;
    const char *backend, *isa;
    size_t captures_left;
};

static void check_capture(const struct corpus_capture *capture, void *context)
{
    struct device *device = context;
    if (device->captures_left == 0)
        return;
    device->captures_left--;
    const json_t *stats =
        stats_of(run_ok(ARGS("fingerprint", "-r", capture->path.text, "--scope=frame", "--backend",
                             device->backend, "--isa", device->isa, "--stats-json=-")));
    assert_string_equal(stats_text(stats, "backend"), device->backend);
    if (stats_number(stats, "packets_in") != capture->packets ||
        stats_number(stats, "fingerprints") != capture->frame_fingerprints ||
        stats_xor(stats) != capture->frame_fingerprints_xor)
        fail_msg("%s differs from the manifest", capture->path.text);
}

static void matches_the_manifest(void **state)
{
    struct device *device = *state;
    require_device(device->listed_as);
    for_each_capture(check_capture, device);
}

static void scalar_code_is_always_usable(void **state)
{
    (void)state;
    assert_contains(run_ok(ARGS("devices")).out, "cpu scalar  usable");
}

int main(void)
{
    static struct device scalar = {"cpu scalar", "cpu", "scalar", SIZE_MAX};
    static struct device avx2 = {"cpu avx2", "cpu", "avx2", SIZE_MAX};
    static struct device avx512 = {"cpu avx512", "cpu", "avx512", SIZE_MAX};
    static struct device cuda = {"cuda 0", "cuda", "auto", CUDA_CAPTURES};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(scalar_code_is_always_usable),
        {"scalar_matches_the_manifest", matches_the_manifest, NULL, NULL, &scalar},
        {"avx2_matches_the_manifest", matches_the_manifest, NULL, NULL, &avx2},
        {"avx512_matches_the_manifest", matches_the_manifest, NULL, NULL, &avx512},
        {"cuda_matches_the_manifest", matches_the_manifest, NULL, NULL, &cuda},
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
