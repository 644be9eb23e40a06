/* A team of threads takes a packet. All of them parse it, which costs no more than if one did, and
 * each hashes a share of the key. */
#include "kernels/dedup/gpu.h"

#include "kernels/dedup/key.h"

enum { THREADS = 256, TEAM = 8, TEAMS = THREADS / TEAM };

static __device__ wide_word add_up_team(wide_word sum)
{
    for (int distance = TEAM / 2; distance > 0; distance /= 2) {
        const uint64_t low = __shfl_xor_sync(~0U, (unsigned long long)sum, distance);
        const uint64_t high = __shfl_xor_sync(~0U, (unsigned long long)(sum >> 64), distance);
        sum += (wide_word)high << 64 | low;
    }
    return sum;
}

static __global__ void __launch_bounds__(THREADS) sight(const struct gpu_sight job)
{
    /* Both pass through here so that they cross the link in long, whole pieces. */
    __shared__ struct gpu_packet packets[TEAMS];
    __shared__ struct sighting sightings[TEAMS];
    const uint32_t first = blockIdx.x * TEAMS;
    const uint32_t count = min(job.count - first, (uint32_t)TEAMS);
    if (threadIdx.x < count)
        packets[threadIdx.x] = job.packets[first + threadIdx.x];
    __syncthreads();

    const uint32_t team = threadIdx.x / TEAM;
    const struct share share = {threadIdx.x % TEAM, TEAM};
    const bool is_wanted = team < count && packets[team].is_wanted;
    struct sighting sighting = {};
    struct key key;
    wide_word sum = 0;
    if (is_wanted) {
        const struct gpu_packet given = packets[team];
        const weir_packet packet = {
            job.data + given.offset,
            0,
            given.length,
            given.wire_length,
            given.link_type,
            given.interface,
            (uint8_t)given.direction,
        };
        uint64_t notes[KEY_MAX_NOTES];
        describe_packet(&sighting, &key, notes, &packet, &job.rule);
        sum = hash_key(&key, job.secret, share);
    }
    sum = add_up_team(sum);
    if (is_wanted)
        finish_sighting(&sighting, sum, &key, &job.rule, job.secret);
    if (share.index == 0)
        sightings[team] = sighting;
    __syncthreads();

    if (threadIdx.x < count * sizeof(struct sighting) / sizeof(uint4))
        ((uint4 *)(job.sightings + first))[threadIdx.x] = ((const uint4 *)sightings)[threadIdx.x];
}

cudaError_t gpu_sight(const struct gpu_sight *job, cudaStream_t stream)
{
    sight<<<(job->count + TEAMS - 1) / TEAMS, THREADS, 0, stream>>>(*job);
    return cudaGetLastError();
}
