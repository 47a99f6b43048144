// Follows a warp's lanes through branches. Those at the earliest instruction run first, until they meet
// others.
#include "warp.h"

#include <algorithm>

namespace standin {
namespace {

// Between two barriers. It takes some seconds, and turns a kernel that would hang into an error.
constexpr u64 kMostInstructions = 1'000'000'000;

// Keeps the paths in the code's order.
void addPath(Warp& warp, u32 next, Lanes lanes, bool isWaiting = false) {
  if (!lanes) return;
  auto at = std::find_if(warp.paths.begin(), warp.paths.end(), [&](auto& path) { return path.next >= next; });
  if (at != warp.paths.end() && at->next == next) *at = {next, at->lanes | lanes, false};
  else warp.paths.insert(at, {next, lanes, isWaiting});
}

Lanes namedLanes(const Instruction& in, const Warp& warp, Lanes lanes) {
  const u32* masks = warp.row<u32>(in.operands[0]);
  Lanes named = 0;
  for (int lane = 0; lane < 32; lane++) named |= masks[lane] & -Lanes((lanes & kLaneBit[lane]) != 0);
  return named;
}

[[noreturn]] void failStuck(const Instruction& in, Lanes lanes) {
  failLane(firstLane(lanes), CUDA_ERROR_LAUNCH_FAILED,
           in.control == Control::Barrier ? "a barrier in divergent code"
                                          : "a warp operation names lanes that never reach it",
           ": only lanes ", hex(lanes), " of the warp are here");
}

}  // namespace

const Instruction* runWarp(const Kernel& kernel, Warp& warp) {
  const Instruction *code = kernel.code.data(), *in = code;
  u64 executed = 0;
  try {
    while (warp.live) {
      auto path = std::find_if(warp.paths.begin(), warp.paths.end(), [](auto& path) { return !path.isWaiting; });
      if (path == warp.paths.end()) {
        in = code + warp.paths[0].next;
        failStuck(*in, warp.paths[0].lanes);
      }
      const Lanes here = path->lanes;
      in = code + path->next;
      path = warp.paths.erase(path);
      const Instruction* meeting = path == warp.paths.end() ? nullptr : code + path->next;

      for (;;) {
        const Instruction* start = in;
        for (; in != meeting && in->control == Control::None; in++) {
          if (Lanes lanes = here & warp.predicate(in->guard)) in->run(*in, warp, lanes);
        }
        executed += in - start;
        u32 at = in - code;
        if (in == meeting) {
          addPath(warp, at, here);
          break;
        }
        Lanes lanes = here & warp.predicate(in->guard);
        if (++executed > kMostInstructions)
          failLane(firstLane(here), CUDA_ERROR_LAUNCH_TIMEOUT, "a loop that does not end");
        if (!lanes) {
          in++;
        } else if (in->control == Control::Branch) {
          if (lanes == warp.live) {
            in = code + in->target;
            continue;
          }
          addPath(warp, in->target, lanes);
          addPath(warp, at + 1, here & ~lanes);
          break;
        } else if (in->control == Control::Exit) {
          warp.live &= ~lanes;
          for (Warp::Path& other : warp.paths) other.isWaiting = false;
          addPath(warp, at + 1, here & ~lanes);
          break;
        } else if ((in->control == Control::Barrier ? warp.members : namedLanes(*in, warp, lanes) & warp.live) &
                   ~lanes) {
          executed--;
          addPath(warp, at, lanes, true);
          addPath(warp, at + 1, here & ~lanes);
          break;
        } else {
          if (in->run) in->run(*in, warp, lanes);
          if (in->control == Control::Barrier) {
            addPath(warp, at + 1, here);
            warp.machine->counters.warpInstructions += executed;
            return in;
          }
          in++;
        }
      }
    }
  } catch (Fault& fault) {
    fault.message += join("\n  at PTX line ", in->line, ": ", kernel.ptx->lineAt(in->line));
    throw;
  }
  warp.machine->counters.warpInstructions += executed;
  return nullptr;
}

}  // namespace standin
