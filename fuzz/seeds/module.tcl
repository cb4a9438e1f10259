#%Module1.0
proc ModulesHelp { } {
    puts stderr "A tool.\n"
}
set root [file dirname $ModulesCurrentModulefile]
set both "$root${root}"
module-whatis "Description: [module-info name]" \
    {in braces}
if { [is-loaded gcc] } { prereq mpi } elseif { 1 } { module use -a $::env(ROOT) } else { }
setenv ROOT [file join $root [file tail $both]]
prepend-path PATH $both/bin:/opt/bin ;# remark
module-version tool/1.0 default
