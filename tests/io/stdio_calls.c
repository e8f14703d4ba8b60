// Text and binary output through stdio between messages, read back in every way.
#define _GNU_SOURCE
#include "expect.h"

#include <mpi.h>
#include <string.h>

int main(int argc, char **argv) {
    static char data[10000];
    const int one = argc;
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    char name[32];
    snprintf(name, sizeof name, "text%d", rank);
    FILE *file = fopen(name, "w");
    for (int step = 0; step < 3; ++step) {
        errno = EDOM;
        for (int line = 0; line < 20000; ++line) {
            EXPECT(fprintf(file, "%6d %d", line, step) == 8 && fputs(one ? " " : "", file) >= 0);
            EXPECT(fputc('\n', file) == '\n');
        }
        EXPECT(errno == EDOM);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    EXPECT(fflush(file) == 0 && fflush(file) == 0 && fwrite(data, 100, 100, file) == 100);
    for (int letter = 0; letter < 50; ++letter) {
        putc_unlocked('x', file);
    }
    EXPECT(fclose(file) == 0);

    file = fopen(name, "r");
    char *line = NULL;
    size_t room = 0;
    int first = -1;
    EXPECT(fgets(data, 100 * one, file) && getline(&line, &room, file) == 10 && fscanf(file, "%d", &first) == 1);
    EXPECT(first == 2 && ungetc(fgetc(file), file) == ' ' && fread(data, 1, 4 * one, file) == 4);
    EXPECT(fseek(file, -60, SEEK_END) == 0 && fread(data, 1, 5000 * one, file) == 60);
    EXPECT(fclose(file) == 0);
    free(line);

    file = open_memstream(&line, &room);
    EXPECT(fprintf(file, "%d", rank) == 1 && fclose(file) == 0 && fprintf(stdout, "%s\n", line) == 2);
    free(line);
    return MPI_Finalize();
}
