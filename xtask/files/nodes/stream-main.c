/* Runs STREAM on arrays of the given length, and prints its triad in bytes a second. */
#include "hpcc.h"

int main(int argc, char **argv) {
    HPCC_Params params = {.outFname = "stream.log", .StreamVectorSize = atoi(argv[1])};
    double copy, scale, add, triad;
    int failed = 1;
    MPI_Init(&argc, &argv);
    HPCC_Stream(&params, 1, MPI_COMM_SELF, 0, &copy, &scale, &add, &triad, &failed);
    printf("%.0f\n", triad * 1e9);
    return MPI_Finalize() || failed;
}
