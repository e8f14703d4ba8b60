#include "workload/output_file.hpp"

#include "deck/base/error.hpp"

#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <random>

namespace motifdeck {
namespace {

namespace fs = std::filesystem;

bool write_text(const std::string &path, const char *mode, const std::string &text) {
    std::FILE *file = std::fopen(path.c_str(), mode);
    if (file == nullptr) {
        return false;
    }
    const bool written = std::fwrite(text.data(), 1, text.size(), file) == text.size();
    return std::fclose(file) == 0 && written;
}

Error cannot_write(const std::string &path) { return Error(path + ": cannot write it: " + std::strerror(errno)); }

} // namespace

void check_output_file(const std::string &path, const Options &options) {
    std::error_code ignored;
    if (path.empty() || path == "-" || fs::is_other(path, ignored)) {
        return;
    }
    if (fs::is_directory(path, ignored) || fs::equivalent(path, options.deck, ignored)) {
        throw Error(path + " is " + (fs::is_directory(path, ignored) ? "a folder" : "the deck") +
                    "; choose another name for the results");
    }
    if (fs::exists(fs::symlink_status(path, ignored)) && !options.force) {
        throw Error(path + " exists; choose another name, or add --force");
    }
    if (access((fs::absolute(path).parent_path() / ".").c_str(), W_OK) != 0) {
        throw cannot_write(path);
    }
}

void write_output_file(const std::string &path, const std::string &text, const Options &options) {
    std::error_code ignored;
    if (path == "-") {
        std::fputs(text.c_str(), stdout);
        return;
    }
    // A device or pipe is written to, never replaced.
    if (fs::is_other(path, ignored)) {
        if (!write_text(path, "w", text)) {
            throw cannot_write(path);
        }
        return;
    }
    const std::string target = fs::weakly_canonical(path);
    const std::string draft = target + "." + std::to_string(std::random_device()());
    if (!write_text(draft, "wx", text)) {
        const Error error = cannot_write(path);
        fs::remove(draft, ignored);
        throw Error(error);
    }
    if ((!options.force && !write_text(target, "wx", "")) || std::rename(draft.c_str(), target.c_str()) != 0) {
        throw Error(cannot_write(path).what() + ("; the results are in " + draft));
    }
}

} // namespace motifdeck
