/* The settings of the simulated device, as given in GPUHEAP_SIM or to `gpuheap run --simulate`. */
#ifndef GPUHEAP_SIM_SETTINGS_H
#define GPUHEAP_SIM_SETTINGS_H

#include "base/options.h"

#define SIM_DEFAULT_SETTINGS "devices=1,memory=80G,cost=none"
#define SIM_MAX_DEVICES 16

enum sim_nvml {
    SIM_NVML_ON,
    SIM_NVML_OFF,
    SIM_NVML_RENUMBERED,
    SIM_NVML_UNLISTED,
    SIM_NVML_UNMEASURED
};

struct sim_settings {
    uint64_t devices;
    uint64_t memory;        /* of each device */
    uint64_t context;       /* what each context takes of it */
    uint64_t module;        /* and each module, in each context */
    uint64_t kernel_ns;     /* how long a kernel takes on the device's clock */
    uint64_t driver;        /* the version that the driver reports and behaves as */
    uint64_t fail_at;       /* which call fails, counted from 1; 0 for none */
    char fail_name[64];     /* the function whose calls are counted for that; empty for all */
    uint64_t fault_at;      /* which kernel makes an illegal access, counted from 1; 0 for none */
    char share[PATH_MAX];   /* a file through which processes share the devices' capacity */
    char counts[PATH_MAX];  /* a file to which the call counts are appended at exit */
    uint64_t cupti_version; /* as cuptiGetVersion() gives it */
    uint64_t cupti_drop;    /* every Nth activity record is dropped; 0 for none */
    enum sim_nvml nvml;
    bool pools_yield; /* to an allocation that would otherwise fail */
    bool mixed_models;
    bool charge_costs;
    bool skip_context_wait; /* a broken driver, to show that tests notice a missing wait */
    bool cupti_busy;
    bool cupti_nested; /* driver calls inside a runtime call get records of their own */
    bool cupti_thread;
};

/* Reads KEY=VALUE pairs with commas between them; NULL and "" give the defaults. False when the
 * text is not valid, with the cause in `error`. */
bool sim_settings_parse(struct sim_settings *settings, const char *text,
                        struct option_error *error);

#endif
