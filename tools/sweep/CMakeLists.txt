holdfast_library(sweep UNITY
  SOURCES channel.cpp earlier_runs.cpp estimate.cpp grid.cpp job.cpp outcome.cpp plan.cpp published.cpp slurm.cpp
          summary.cpp sweep_file.cpp table.cpp worker.cpp worker_pool.cpp
  USES holdfast_training
  PRIVATE holdfast_get holdfast_report holdfast_toml nlohmann_json::nlohmann_json)
