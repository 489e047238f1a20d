target_sources(holdfast PRIVATE
  ../cli/sweep_command.cpp ../common/toml_file.cpp
  channel.cpp worker_pool.cpp earlier_runs.cpp estimate.cpp grid.cpp job.cpp outcome.cpp plan.cpp published.cpp slurm.cpp
  summary.cpp sweep_file.cpp table.cpp worker.cpp)
