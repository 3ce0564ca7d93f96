/* Built twice, with frames of different sizes but with all its code at the same offsets. */
#ifndef FRAME_BYTES
#define FRAME_BYTES 256
#endif

void plugin_call(void (*function)(void))
{
    volatile char frame[FRAME_BYTES];

    frame[0] = 0;
    function(); /* calls back */
    frame[1] = frame[0];
}
