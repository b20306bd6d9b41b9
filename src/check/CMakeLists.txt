matrix_stage(check FOLDERS .)
