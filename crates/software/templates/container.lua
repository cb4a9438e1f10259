whatis(@IMAGE@)
whatis(@DIGEST@)
append_path("HPCSITE_IMAGES", @RECORD@)
