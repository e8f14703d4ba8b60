// C++ streams: text and binary output, then input, and threads that each write a file.
#include <mpi.h>

#include <fstream>
#include <string>
#include <thread>
#include <vector>

int main(int argc, char **argv) {
    int rank = 0;
    int level = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const std::string name = "stream" + std::to_string(rank);
    const auto write_text = [](const std::string &path) {
        std::ofstream text(path);
        for (int line = 0; line < 20000; ++line) {
            text << line << ' ' << line * 0.5 << '\n';
        }
    };
    std::thread helper(write_text, name + ".other");
    write_text(name);
    helper.join();
    MPI_Barrier(MPI_COMM_WORLD);
    const std::vector<char> block(300000 + rank, 'x');
    std::ofstream(name, std::ios::app | std::ios::binary)
        .write(block.data(), static_cast<std::streamsize>(block.size()));
    int lines = 0;
    std::ifstream input(name);
    for (std::string line; std::getline(input, line);) {
        ++lines;
    }
    input.close();
    MPI_Finalize();
    return lines == 20001 ? 0 : 3;
}
