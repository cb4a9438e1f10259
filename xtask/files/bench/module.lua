help([==[

Description
===========
{about}
]==])

whatis([==[Description: {about}]==])
whatis([==[Homepage: https://example.org]==])

local root = "{root}"

conflict("{name}")

prepend_path("CMAKE_PREFIX_PATH", root)
prepend_path("LD_LIBRARY_PATH", pathJoin(root, "lib"))
prepend_path("PATH", pathJoin(root, "bin"))
setenv("EBROOT{name}", root)
