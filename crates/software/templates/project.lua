whatis(@ABOUT@)
append_path("MODULEPATH", @FOLDER@)
