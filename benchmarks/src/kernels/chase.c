// A line is 32 words, and its first holds the word index of the next line.
KERNEL link_lines(GLOBAL const uint *next, GLOBAL uint *lines) { lines[ITEM * 32] = next[ITEM] * 32; }

// Goes on from where the last launch stopped, so a launch never finds the one before's lines.
KERNEL chase(GLOBAL const uint *lines, GLOBAL uint *position, uint steps) {
    uint at = *position;
    for (uint step = 0; step < steps; step++) at = lines[at];
    *position = at;
}
