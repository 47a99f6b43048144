#include "streams.h"

#include <algorithm>
#include <optional>

namespace standin {
namespace {

u64 timeOf(const Clock& clock, u32 stream) { return stream < clock.size() ? clock[stream] : 0; }

void advance(Clock& clock, const Clock& other) {
  clock.resize(std::max(clock.size(), other.size()));
  for (size_t i = 0; i < other.size(); i++) clock[i] = std::max(clock[i], other[i]);
}

std::optional<u64> firstOverlap(const Ranges& left, const Ranges& right) {
  for (auto a = left.begin(), b = right.begin(); a != left.end() && b != right.end();) {
    if (a->end <= b->begin) ++a;
    else if (b->end <= a->begin) ++b;
    else return std::max(a->begin, b->begin);
  }
  return {};
}

}  // namespace

Stream& Streams::create(int card) {
  u32 index = streams_.size();
  return streams_.emplace_back(Stream{index, card, 0, Clock(index + 1), {}});
}

void Streams::enqueue(Stream& stream, const char* name, Action action) {
  advance(stream.clock, host_);
  stream.pending.push_back({name, stream.clock, std::move(action)});
  stream.clock[stream.index]++;
}

void Streams::record(Event& event, const Stream& stream) {
  event.clock = stream.clock;
  event.wasQueried = false;
}

void Streams::wait(Stream& stream, const Event& event) { advance(stream.clock, event.clock); }

void Streams::synchronise(const Clock& clock) {
  runUpTo(clock);
  advance(host_, clock);
}

bool Streams::query(Event& event) {
  auto isPending = [&](const Stream& stream) { return stream.finished < timeOf(event.clock, stream.index); };
  if (!event.wasQueried && std::any_of(streams_.begin(), streams_.end(), isPending)) {
    event.wasQueried = true;
    return false;
  }
  synchronise(event.clock);
  return true;
}

void Streams::runUpTo(const Clock& clock) {
  // Any stream whose next work follows only finished work may go on.
  auto isReady = [&](const Stream& stream) {
    if (stream.finished >= timeOf(clock, stream.index)) return false;
    const Clock& follows = stream.pending.front().follows;
    return std::all_of(streams_.begin(), streams_.end(),
                       [&](const Stream& other) { return other.finished >= timeOf(follows, other.index); });
  };
  for (;;) {
    auto stream = std::find_if(streams_.begin(), streams_.end(), isReady);
    if (stream == streams_.end()) return;
    const Stream::Work& work = stream->pending.front();
    Footprint footprint{stream->card, {}};
    work.action(footprint);
    for (auto& [allocation, touch] : footprint.touches) checkHazards(*stream, work, *allocation, std::move(touch));
    stream->pending.pop_front();
    stream->finished++;
  }
}

// How much of a stream's work comes before all that has yet to run on the others.
u64 Streams::awaitedByAll(u32 stream) const {
  u64 awaited = timeOf(host_, stream);
  for (const Stream& other : streams_) {
    if (other.index != stream && !other.pending.empty())
      awaited = std::min(awaited, timeOf(other.pending.front().follows, stream));
  }
  return awaited;
}

void Streams::checkHazards(const Stream& stream, const Stream::Work& work, Allocation& allocation, Touch touch) {
  for (auto& [other, uses] : allocation.pastUses) {
    for (auto use = uses.rbegin(); use != uses.rend() && use->position >= timeOf(work.follows, other); ++use) {
      if (other == stream.index) break;
      std::optional<u64> offset = firstOverlap(touch.written, use->touch.written);
      if (!offset) offset = firstOverlap(touch.written, use->touch.read);
      if (!offset) offset = firstOverlap(touch.read, use->touch.written);
      if (offset) {
        fail(CUDA_ERROR_LAUNCH_FAILED, "a race between streams: ", work.name, " and ", use->name, " both use offset ",
             *offset, " of an allocation of ", allocation.size,
             " bytes, one of them writes it, and no event orders the two");
      }
    }
    for (u64 awaited = awaitedByAll(other); !uses.empty() && uses.front().position < awaited;) uses.pop_front();
  }
  allocation.deviceWrites += !touch.written.empty();
  allocation.pastUses[stream.index].push_back({stream.finished, work.name, std::move(touch)});
}

}  // namespace standin
