/* What this copy of the library was built with. */
#ifndef WEIR_FEATURES_H
#define WEIR_FEATURES_H

#ifdef __cplusplus
extern "C" {
#endif

/* `detail` is for people to read, and is "no" for what was left out. Both last for the call. */
typedef void weir_feature_visitor(void *context, const char *name, const char *detail);

/* Calls `visit` for "cuda", "dpdk", "cpu kernels", "libpcap" and "compression". It starts neither
 * CUDA nor DPDK; weir_list_devices says what this machine can run. */
void weir_list_features(weir_feature_visitor *visit, void *context);

#ifdef __cplusplus
}
#endif
#endif
