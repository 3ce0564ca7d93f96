#include "report/html/account.h"

#include "report/model/account.h"

static json_t *part_json(const char *name, uint64_t bytes, const char *note)
{
    const struct data_field fields[] = {
        {"name", json_string(name)},
        {"bytes", data_number(bytes)},
        {"note", json_string(note)},
    };

    return DATA_OBJECT(fields);
}

/* Where tensors are seen, their segments are taken out of the allocations, which come first. */
static json_t *parts_json(const struct levels *levels)
{
    struct account_parts parts = account_parts(levels);
    uint64_t segments = MIN(levels->segments, parts.list[0].bytes);
    json_t *rows = json_array();

    if (segments) {
        json_array_append_new(rows, part_json("segments of tensors", segments, ""));
        parts.list[0].name = "other allocations";
        parts.list[0].bytes -= segments;
    }
    for (const struct account_part *part = parts.list; part < parts.list + ACCOUNT_PARTS; part++)
        if (part->bytes)
            json_array_append_new(rows, part_json(part->name, part->bytes, part->note));
    return rows;
}

json_t *account_page_json(const struct space *space)
{
    const struct space *device = space->parent ? space->parent : space;
    const struct account *account = device->class == CLASS_DEVICE ? space_account(device) : NULL;

    if (!account || !levels_total(&account->peak))
        return json_null();
    const struct data_field fields[] = {
        {"parts", parts_json(&account->peak)},
        {"time", data_number(account->peak_ns)},
        {"measured", data_number(account->reconciled ? account->nvml_bytes : 0)},
        {"measuredTime", data_number(account->nvml_ns)},
        {"unexplained", data_number(account->unexplained)},
        {"spilled", data_number(account->peak_spilled)},
        {"otherProcesses", data_number(account->peak_other_processes)},
    };

    return DATA_OBJECT(fields);
}
