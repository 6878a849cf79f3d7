// A stand-in for a file server, such as NFS: file_server FOLDER MICROSECONDS COUNTS.
//
// It mounts itself over FOLDER, and serves what was there until it is terminated. Each request that the kernel does not
// answer from its cache waits that long, and is counted in the file COUNTS. As with NFS, the kernel keeps names and
// attributes for a minute, and a listing brings its files' attributes along. New files belong to the user who runs it.

#define FUSE_USE_VERSION 31

#include <dirent.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <utility>

namespace {

constexpr double cache_seconds = 60;
constexpr int names_in_a_reply = 200;

// The layout of the file COUNTS, which may be read at any time.
struct Counts {
  std::atomic<std::uint64_t> requests;
  std::atomic<std::uint64_t> bytes_read;
  std::atomic<std::uint64_t> bytes_written;
};

struct Server {
  int folder = -1;
  std::chrono::microseconds latency{};
  Counts* counts = nullptr;
};

Server server;

// NFS answers a change with the file's new attributes. libfuse asks for them in a second call on the same thread, which
// must therefore cost nothing.
thread_local bool are_attributes_paid_for = false;

void round_trip() {
  ++server.counts->requests;
  std::this_thread::sleep_for(server.latency);
}

// FUSE takes an error as the negative of its number.
int status_of(ssize_t result) { return result < 0 ? -errno : static_cast<int>(result); }

int reply(ssize_t result) {
  const int status = status_of(result);
  round_trip();
  return status;
}

int reply_with_attributes(int result) {
  are_attributes_paid_for = result >= 0;
  return reply(result);
}

const char* relative(const char* path) { return path[1] == '\0' ? "." : path + 1; }

int descriptor_of(const fuse_file_info* file) { return static_cast<int>(file->fh); }

int keep_open(int status, fuse_file_info* file) {
  if (status < 0) {
    return status;
  }
  file->fh = static_cast<std::uint64_t>(status);
  return 0;
}

void* configure(fuse_conn_info* connection, fuse_config* config) {
  config->use_ino = 1;
  config->kernel_cache = 1;
  config->attr_timeout = cache_seconds;
  config->entry_timeout = cache_seconds;
  config->negative_timeout = cache_seconds;
  // With this, the kernel would ask for a file's attributes as it reads the file.
  connection->want &= ~static_cast<unsigned>(FUSE_CAP_AUTO_INVAL_DATA);
  return nullptr;
}

int get_attributes(const char* path, struct stat* attributes, fuse_file_info* file) {
  const int result = file != nullptr ? fstat(descriptor_of(file), attributes)
                                     : fstatat(server.folder, relative(path), attributes, AT_SYMLINK_NOFOLLOW);
  return std::exchange(are_attributes_paid_for, false) ? status_of(result) : reply(result);
}

int list_folder(const char* path, void* listing, fuse_fill_dir_t add, off_t, fuse_file_info*, fuse_readdir_flags) {
  const int descriptor = openat(server.folder, relative(path), O_RDONLY | O_DIRECTORY);
  DIR* const names = descriptor < 0 ? nullptr : fdopendir(descriptor);
  if (names == nullptr) {
    return -errno;
  }
  // NOLINTNEXTLINE(concurrency-mt-unsafe): no other thread has this stream.
  for (int count = 0; const dirent* const entry = readdir(names); ++count) {
    if (count % names_in_a_reply == 0) {
      round_trip();
    }
    struct stat attributes{};
    if (fstatat(descriptor, entry->d_name, &attributes, AT_SYMLINK_NOFOLLOW) == 0) {
      add(listing, entry->d_name, &attributes, 0, FUSE_FILL_DIR_PLUS);
    }
  }
  return status_of(closedir(names));
}

int read_link(const char* path, char* target, size_t room) {
  const int length = reply(readlinkat(server.folder, relative(path), target, room - 1));
  if (length < 0) {
    return length;
  }
  target[length] = '\0';
  return 0;
}

int resize(const char* path, off_t size, fuse_file_info*) {
  const int descriptor = openat(server.folder, relative(path), O_WRONLY);
  if (descriptor < 0) {
    return reply(descriptor);
  }
  const int status = reply_with_attributes(ftruncate(descriptor, size));
  close(descriptor);
  return status;
}

void serve_contents(fuse_operations& operations) {
  operations.open = [](const char* path, fuse_file_info* file) {
    return keep_open(reply(openat(server.folder, relative(path), file->flags)), file);
  };
  operations.create = [](const char* path, mode_t mode, fuse_file_info* file) {
    return keep_open(reply_with_attributes(openat(server.folder, relative(path), file->flags, mode)), file);
  };
  operations.read = [](const char*, char* bytes, size_t size, off_t offset, fuse_file_info* file) {
    const int length = reply(pread(descriptor_of(file), bytes, size, offset));
    server.counts->bytes_read += length > 0 ? static_cast<std::uint64_t>(length) : 0;
    return length;
  };
  operations.write = [](const char*, const char* bytes, size_t size, off_t offset, fuse_file_info* file) {
    server.counts->bytes_written += size;
    return reply(pwrite(descriptor_of(file), bytes, size, offset));
  };
  operations.truncate = resize;
  operations.release = [](const char*, fuse_file_info* file) { return status_of(close(descriptor_of(file))); };
}

void serve_names(fuse_operations& operations) {
  operations.readdir = list_folder;
  operations.readlink = read_link;
  operations.mkdir = [](const char* path, mode_t mode) {
    return reply_with_attributes(mkdirat(server.folder, relative(path), mode));
  };
  operations.symlink = [](const char* target, const char* path) {
    return reply_with_attributes(symlinkat(target, server.folder, relative(path)));
  };
  operations.link = [](const char* from, const char* to) {
    return reply_with_attributes(linkat(server.folder, relative(from), server.folder, relative(to), 0));
  };
  operations.rename = [](const char* from, const char* to, unsigned flags) {
    return reply(renameat2(server.folder, relative(from), server.folder, relative(to), flags));
  };
  operations.unlink = [](const char* path) { return reply(unlinkat(server.folder, relative(path), 0)); };
  operations.rmdir = [](const char* path) { return reply(unlinkat(server.folder, relative(path), AT_REMOVEDIR)); };
}

void serve_attributes(fuse_operations& operations) {
  operations.getattr = get_attributes;
  operations.chmod = [](const char* path, mode_t mode, fuse_file_info*) {
    return reply_with_attributes(fchmodat(server.folder, relative(path), mode, 0));
  };
  operations.utimens = [](const char* path, const timespec* times, fuse_file_info*) {
    return reply_with_attributes(utimensat(server.folder, relative(path), times, AT_SYMLINK_NOFOLLOW));
  };
  operations.statfs = [](const char*, struct statvfs* space) { return reply(fstatvfs(server.folder, space)); };
}

// Returns null on failure.
Counts* map_counts(const char* path) {
  const int descriptor = open(path, O_RDWR | O_CREAT | O_TRUNC, 0644);
  if (descriptor < 0 || ftruncate(descriptor, sizeof(Counts)) != 0) {
    return nullptr;
  }
  void* const memory = mmap(nullptr, sizeof(Counts), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  return memory == MAP_FAILED ? nullptr : static_cast<Counts*>(memory);
}

int fail(const char* path) {
  std::perror(path);
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) {
    std::fputs("usage: file_server FOLDER MICROSECONDS COUNTS\n", stderr);
    return 2;
  }
  server.latency = std::chrono::microseconds(std::stoi(argv[2]));
  server.folder = open(argv[1], O_RDONLY | O_DIRECTORY);
  if (server.folder < 0) {
    return fail(argv[1]);
  }
  server.counts = map_counts(argv[3]);
  if (server.counts == nullptr) {
    return fail(argv[3]);
  }
  prctl(PR_SET_PDEATHSIG, SIGTERM);  // A benchmark that is killed then leaves no mount behind.
  umask(0);                          // The kernel has applied the caller's.

  fuse_operations operations{};
  operations.init = configure;
  serve_contents(operations);
  serve_names(operations);
  serve_attributes(operations);
  std::string in_foreground = "-f";
  std::string options = "-oallow_other,max_threads=64,max_idle_threads=64";
  std::array words{argv[0], argv[1], in_foreground.data(), options.data()};
  return fuse_main(static_cast<int>(words.size()), words.data(), &operations, nullptr);
}
