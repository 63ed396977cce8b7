"""What every search for k centres needs: distances, seeding, descent, a summary and a refinement."""
