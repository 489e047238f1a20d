holdfast_library(batches SOURCES image_pipeline.cpp picture_store.cpp shape_filter.cpp USES holdfast_data holdfast_engine)
