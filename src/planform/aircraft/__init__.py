"""What is known of aircraft apart from any picture: kinds, roles, types and size classes."""
