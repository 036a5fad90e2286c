tokenyard_library(gateway PUBLIC tokenyard_cluster tokenyard_mediate tokenyard_scale
  PRIVATE Boost::headers)
