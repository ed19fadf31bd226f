#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <utility>

namespace onnxql {

struct Step;

// The rows and time of each step, on one thread.
class Profile {
 public:
  struct Entry {
    std::uint64_t rows = 0;
    std::chrono::steady_clock::duration time{};
  };

  // While it lives, time counts for this step and not for the one around it. It does nothing without a profile.
  class Timer {
   public:
    Timer(Profile* profile, const Step* step)
        : profile_(profile), outer_(profile == nullptr ? nullptr : profile->turn_to(&profile->of(step))) {}
    Timer(const Timer&) = delete;
    Timer& operator=(const Timer&) = delete;
    ~Timer() {
      if (profile_ != nullptr) profile_->turn_to(outer_);
    }

   private:
    Profile* profile_;
    Entry* outer_;
  };

  // Null stands for opening models.
  Entry& of(const Step* step) { return entries_[step]; }

 private:
  Entry* turn_to(Entry* next) {
    const auto now = std::chrono::steady_clock::now();
    if (current_ != nullptr) current_->time += now - since_;
    since_ = now;
    return std::exchange(current_, next);
  }

  std::map<const Step*, Entry> entries_;
  Entry* current_ = nullptr;
  std::chrono::steady_clock::time_point since_;
};

}  // namespace onnxql
