target_sources(holdfast_cli PRIVATE
  channel.cpp earlier_runs.cpp estimate.cpp grid.cpp job.cpp outcome.cpp plan.cpp published.cpp slurm.cpp summary.cpp
  sweep_file.cpp table.cpp worker.cpp worker_pool.cpp)
