cmake_minimum_required(VERSION 3.20.6...3.28.0 FATAL_ERROR)

project(GloReDi)

set(EXTENSION_HOMEPAGE "README.md")
set(EXTENSION_CATEGORY "Tomographic Reconstruction")
set(EXTENSION_CONTRIBUTORS "The GloReDi for 3D Slicer developers")
set(EXTENSION_DESCRIPTION "Simulates a sparse-view CT scan of a volume, and compares filtered back-projection with a GloReDi student network. For research, not for diagnosis.")
set(EXTENSION_ICONURL "Resources/Icons/GloReDi.png")
set(EXTENSION_SCREENSHOTURLS "Resources/Screenshots/panel.png")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(GloReDiSlicer)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
