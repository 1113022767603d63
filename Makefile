# A sourced ROS is used where there is one. Elsewhere ROS comes from the pinned wheels.
ifdef ROS_DISTRO
PYTHON ?= /usr/bin/python3
VENV_FLAGS := --system-site-packages
else
PYTHON ?= python3
ROS_WHEELS := -r requirements-ros.txt
endif

BIN := .venv/bin
DEV_REQUIREMENTS := $(foreach each,dev realsense sim web words,requirements-$(each).txt)
INSTALLED := .venv/installed-$(or $(ROS_DISTRO),wheels)
# Fast DDS 3, from Kilted on, has another name in its variables.
FAST_DDS := $(if $(filter-out humble jazzy,$(ROS_DISTRO)),FASTDDS,FASTRTPS)
# Humble knows only an older variable for keeping DDS on loopback.
HUMBLE := $(if $(filter humble,$(ROS_DISTRO)),ROS_LOCALHOST_ONLY=1)

.PHONY: demo view test results reference setup libraries

# Loopback and a domain of its own keep the demo away from real robots.
demo: $(INSTALLED)-minimal
	ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST ROS_STATIC_PEERS= ROS_DOMAIN_ID=77 $(HUMBLE) \
	$(FAST_DDS)_DEFAULT_PROFILES_FILE=config/fastdds_large_images.xml \
	$(BIN)/python -m grasp_perception.ros.demo $(if $(FRAMES),--frames "$(FRAMES:~/%=$(HOME)/%)")

# Opens the 3D page on the demo scene, or on FRAMES.
view: $(INSTALLED)-web
	$(BIN)/python -m grasp_perception view $(if $(FRAMES),"$(FRAMES:~/%=$(HOME)/%)")

# ROS's own pytest plugins do not load under a current pytest, so only xdist is loaded.
test: $(INSTALLED)-dev libraries
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy grasp_perception examples results scripts
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 OMP_NUM_THREADS=1 OPENCV_FOR_THREADS_NUM=1 \
	$(BIN)/python -m pytest -p xdist -n auto --maxprocesses 4 --dist loadfile

# Writes docs/results.md, and resumes. QUICK=1 writes output/results/quick.md from smaller samples.
# CELL=1 measures the simulated cell alone, and PARTS="views speed" only those parts.
results: $(INSTALLED)-dev libraries
	$(BIN)/python -m results $(PARTS) $(if $(CELL),cell) $(if $(QUICK),--size quick) $(FLAGS)

# Writes docs/settings.md from the settings' fields.
reference: $(INSTALLED)-minimal
	$(BIN)/python scripts/write_reference.py

setup: $(INSTALLED)

# The simulator's renderer, and what pyrealsense2 links to.
APT := $(if $(filter 0,$(shell id -u)),,sudo) apt-get -qq
libraries:
	{ /sbin/ldconfig -p | grep -q libOSMesa && /sbin/ldconfig -p | grep -q libusb-1.0; } || \
	{ $(APT) update && $(APT) install -y --no-install-recommends libosmesa6 libusb-1.0-0; }

# The environment grows in three steps: minimal, complete, and for development. It never shrinks.
# It is made afresh only when its kind changes, since the wheels would shadow a sourced ROS.
# The minimal step compiles only the modules that detection imports, which saves time and space,
# and the kernels.
$(INSTALLED)-minimal: setup.py requirements-minimal.txt requirements.txt requirements-ros.txt
	test -f $@ || test -f $(INSTALLED) || $(PYTHON) -m venv --clear $(VENV_FLAGS) .venv
	$(BIN)/python -m pip install --no-compile -r requirements-minimal.txt $(ROS_WHEELS)
	$(BIN)/python -m pip install --no-deps -e .
	PYTHONDONTWRITEBYTECODE= $(BIN)/python -c 'import grasp_perception.cli.commands; \
	grasp_perception.GraspPipeline(gripper="panda+cup_20")'
	touch $@

$(INSTALLED)-web: $(INSTALLED)-minimal requirements-web.txt
	$(BIN)/python -m pip install --no-compile -r requirements-web.txt
	touch $@

# As in pip, a file that does not compile is no error: some packages ship templates as .py files.
$(INSTALLED): $(INSTALLED)-minimal
	$(BIN)/python -m compileall -qq -j 0 .venv/lib || true
	$(BIN)/python -m pip install -r requirements.txt $(ROS_WHEELS)
	touch $@

$(INSTALLED)-dev: $(INSTALLED) $(DEV_REQUIREMENTS)
	$(BIN)/python -m pip install $(addprefix -r ,$(DEV_REQUIREMENTS))
	touch $@
