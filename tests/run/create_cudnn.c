/* Fails with the same words whatever keeps cuDNN from starting. */
#include <stdio.h>

int cudnnCreate(void **handle);
const char *cudnnGetErrorString(int status);

int main(void) {
    void *handle;
    int status = cudnnCreate(&handle);
    if (status) fprintf(stderr, "cudnnCreate failed: %s\n", cudnnGetErrorString(status));
    return status != 0;
}
