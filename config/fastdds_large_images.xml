<?xml version="1.0" encoding="UTF-8"?>
<!--
  Fast DDS's default shared-memory segment is smaller than one image, so frames get lost.
  It is the publisher that needs this. In the camera driver's shell:

    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_images.xml

  From Kilted on, the name is FASTDDS_DEFAULT_PROFILES_FILE.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shared_memory</transport_id>
      <type>SHM</type>
      <segment_size>33554432</segment_size>
      <port_queue_capacity>2048</port_queue_capacity>
    </transport_descriptor>
    <!-- For other machines. -->
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shared_memory</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
      <!-- A new node that misses a discovery announcement waits for the next, by default 3 s later. -->
      <builtin>
        <discovery_config>
          <leaseAnnouncement><sec>1</sec></leaseAnnouncement>
        </discovery_config>
      </builtin>
    </rtps>
  </participant>
</profiles>
