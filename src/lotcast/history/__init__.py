"""What earlier rows tell about a row: delayed readings, known results and a running forecast."""
