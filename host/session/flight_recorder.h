#pragma once

#include "host/session/machines.h"
#include "host/session/session.h"

namespace tsync {

// Watches the triggers, and turns what the kernels' buffers hold into a recording when one fires.
// It lives on the loop's thread.
class FlightRecorder {
 public:
  // Runs a job off the loop's thread, and then calls advance().
  using Background = std::function<void(std::function<void()>)>;

  FlightRecorder(const FlightConfig& config, Machines& machines, const Folder& folder, Background background)
      : config_(config), machines_(machines), folder_(folder), background_(std::move(background)) {}

  // One that comes while a save waits for its time joins that save; a later one makes the next.
  void trigger(const std::string& cause);
  void poll_triggers();
  // `idle`: no background job is under way. `ending`: wait for nothing, and heed no more triggers.
  // A step that throws gives up its save.
  void advance(bool idle, bool ending);

  bool busy() const { return step_ != Step::kWatching || (cause_ && !full()); }
  bool full() const { return config_.saves != 0 && saves_.size() >= config_.saves; }
  const std::vector<SessionStatus::Save>& saves() const { return saves_; }
  std::uint64_t saved_bytes() const { return saved_bytes_; }

 private:
  enum class Step { kWatching, kFlushing, kProbing, kWriting };

  void flush();
  void write();

  const FlightConfig& config_;
  Machines& machines_;
  const Folder& folder_;
  Background background_;

  Step step_ = Step::kWatching;
  std::optional<std::string> cause_;
  std::int64_t due_ = 0;
  bool ending_ = false;
  std::size_t number_ = 0;
  std::optional<Folder> save_folder_;
  SessionStatus::Save save_;
  std::optional<bool> complete_;  // set by the job that writes the files, unless it fails
  std::vector<SessionStatus::Save> saves_;
  std::uint64_t saved_bytes_ = 0;
};

}  // namespace tsync
