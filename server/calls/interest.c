#include "server/calls/interest.h"

void interest_add(struct interest *interest, uint64_t hash)
{
    if (interest_has(interest, hash))
        return;
    interest->words[interest_word(hash)] |= UINT64_C(1) << hash % 64;
    interest->version++;
}

void interest_set_all(struct interest *interest, bool has_all)
{
    if (interest->has_all == has_all)
        return;
    interest->has_all = has_all;
    interest->version += has_all;
}

void interest_narrow(struct interest *interest, const struct interest *kept)
{
    for (size_t i = 0; i < INTEREST_WORDS; i++)
        if (interest->words[i] & ~kept->words[i])
            interest->words[i] &= kept->words[i];
}
