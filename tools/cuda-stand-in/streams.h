// Streams and events. Work runs as late as it may: only when the host waits for it, or for something that
// follows it. Work on two streams that touches the same bytes must also be ordered by an event or a wait on
// the host.
#pragma once

#include <functional>

#include "memory.h"

namespace standin {

// For each stream, how much of its work is known to come first.
using Clock = std::vector<u64>;

using Action = std::function<void(Footprint&)>;

struct Stream {
  struct Work {
    const char* name;
    Clock follows;
    Action action;
  };

  u32 index;
  int card;
  u64 finished = 0;
  Clock clock;  // of the next work
  std::deque<Work> pending;
};

struct Event {
  int card;
  Clock clock;
  bool wasQueried = false;
};

class Streams {
 public:
  Stream& create(int card);
  void enqueue(Stream& stream, const char* name, Action action);
  void record(Event& event, const Stream& stream);
  void wait(Stream& stream, const Event& event);
  void synchronise(const Clock& clock);
  // Pending work is not ready when first asked about, and is when asked again.
  bool query(Event& event);

 private:
  void runUpTo(const Clock& clock);
  void checkHazards(const Stream& stream, const Stream::Work& work, Allocation& allocation, Touch touch);
  u64 awaitedByAll(u32 stream) const;

  std::deque<Stream> streams_;
  Clock host_;
};

}  // namespace standin
