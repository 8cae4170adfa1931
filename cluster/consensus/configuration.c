#include "cluster/consensus/configuration.h"

const struct copy *configuration_find(const struct configuration *configuration, uint64_t id)
{
    for (size_t i = 0; i < configuration->count; i++)
        if (configuration->copies[i].id == id)
            return &configuration->copies[i];
    return NULL;
}

const struct copy *configuration_find_name(const struct configuration *configuration,
                                           const char *name)
{
    for (size_t i = 0; i < configuration->count; i++)
        if (strcmp(configuration->copies[i].name, name) == 0)
            return &configuration->copies[i];
    return NULL;
}

bool configuration_has_voter(const struct configuration *configuration, uint64_t id)
{
    const struct copy *copy = configuration_find(configuration, id);
    return copy && copy->is_voter;
}

size_t configuration_count_voters(const struct configuration *configuration)
{
    size_t count = 0;
    for (size_t i = 0; i < configuration->count; i++)
        count += configuration->copies[i].is_voter;
    return count;
}

bool configuration_add(struct configuration *configuration, uint64_t id, struct slice name,
                       bool is_voter)
{
    struct copy copy = {.id = id, .is_voter = is_voter};
    if (configuration->count == COUNT_OF(configuration->copies) || id == 0 ||
        name.size > NAMES_MAX_NAME_SIZE)
        return false;
    slice_copy(copy.name, name);
    if (!copy.name[0] || configuration_find(configuration, id) ||
        configuration_find_name(configuration, copy.name))
        return false;
    configuration->copies[configuration->count++] = copy;
    return true;
}

void configuration_remove(struct configuration *configuration, size_t place)
{
    struct copy *copies = configuration->copies;
    memmove(&copies[place], &copies[place + 1], (--configuration->count - place) * sizeof(*copies));
}

void configuration_encode(const struct configuration *configuration, struct buffer *out)
{
    encode_u64(out, configuration->index);
    encode_u8(out, (uint8_t)configuration->count);
    for (size_t i = 0; i < configuration->count; i++) {
        encode_u64(out, configuration->copies[i].id);
        encode_u8(out, configuration->copies[i].is_voter);
        encode_bytes(out, slice_of(configuration->copies[i].name));
    }
}

void configuration_decode(struct configuration *configuration, struct decoder *in)
{
    configuration->index = decode_u64(in);
    configuration->count = 0;
    for (size_t count = decode_u8(in); count > 0 && !in->failed; count--) {
        uint64_t id = decode_u64(in);
        bool is_voter = decode_u8(in);
        if (!configuration_add(configuration, id, decode_bytes(in), is_voter))
            in->failed = true;
    }
}

void log_position_encode(const struct log_position *position, struct buffer *out)
{
    encode_u64(out, position->group);
    encode_u64(out, position->index);
    encode_u64(out, position->term);
    configuration_encode(&position->configuration, out);
}

bool log_position_decode(struct log_position *position, struct slice bytes)
{
    struct decoder in = {.rest = bytes};
    position->group = decode_u64(&in);
    position->index = decode_u64(&in);
    position->term = decode_u64(&in);
    configuration_decode(&position->configuration, &in);
    if (in.failed || position->index == 0 || position->term == 0)
        *position = (struct log_position){0};
    return position->group != 0;
}
